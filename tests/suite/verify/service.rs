//! Level 2, against a real server.

use std::io::ErrorKind;
use std::net::TcpListener;

use serde_json::json;

use super::*;

pub const SERVER: &str = r#"
const fs = require('fs');
fs.writeFileSync('pid', String(process.pid));
require('http').createServer((request, response) => {
    let body = '';
    request.on('data', part => body += part).on('end', () => {
        const answer = (status, text, headers) => response.writeHead(status, headers).end(text);
        if (request.url == '/orders') answer(200, JSON.stringify({order: {id: 7}, sent: body, pad: 'é'.repeat(900)}));
        else if (request.url == '/') answer(200, '<body style="background: #c00"><h1>Total 11', {'content-type': 'text/html'});
        else if (request.url == '/moved') answer(302, '', {location: process.env.ELSEWHERE});
        else if (request.url == '/hang') fs.writeFileSync('asked', '');
        else answer(request.url == '/refunds' ? 500 : 404, 'no');
    });
}).listen(process.env.PORT, process.env.HOST);
"#;

fn serving(endpoints: &str, more: &str) -> Sandbox {
    let sandbox = project(&format!("endpoints: {endpoints}\n"));
    sandbox.allow(&["node"]);
    sandbox.write("server.js", SERVER);
    // The server is a grandchild, which would outlive its shell.
    sandbox.configure(&format!("[verify]\ntest = ['true']\nstart = ['sh', '-c', 'node server.js; exit $?']\n{more}"));
    sandbox
}

fn probes(sandbox: &Sandbox, verdict: &LastWrite) -> Value {
    serde_json::from_str(&sandbox.read(verdict.path_of("level2_probe.json"))).unwrap()
}

fn was_never_called(listener: &TcpListener) -> bool {
    listener.set_nonblocking(true).unwrap();
    listener.accept().is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

#[test]
fn probes_pass_and_the_service_is_shut_down() {
    let sandbox = serving("[/orders, {method: POST, path: /orders, body: {n: 1}, required_fields: [order.id]}]", "");
    let report = probes(&sandbox, &sandbox.verified("PASS: PASS PASS SKIP"));
    assert!(report["startup_ms"].is_u64() && report["probes"][0]["status"] == 200, "{report:#}");
    let body = report["probes"][1]["body"].as_str().unwrap();
    assert!(body.contains(r#""sent":"{\"n\":1}""#) && body.chars().count() == 500, "{body}");
    assert!(!sandbox.still_runs("pid"));
}

#[test]
fn a_bad_status_or_a_missing_field_fails_and_stops_level_three() {
    let sandbox = serving("[/refunds, {path: /orders, required_fields: [order.id, order.total]}, /orders]", "");
    sandbox.write("pay.spec.ts", "");
    let verdict = sandbox.verified("FAIL: PASS FAIL SKIP");
    assert_eq!(verdict.reason(), "level 2 failed: 2 probes failed: GET /refunds answered 500");
    assert_eq!(verdict.level(3)["summary"], "level 2 failed");
    assert_eq!(probes(&sandbox, &verdict)["probes"][1]["error"], "lacks order.total");
    assert!(!sandbox.still_runs("pid"));
}

#[test]
fn probes_reach_only_the_service_whatever_the_endpoint_proxy_or_redirect() {
    let other = TcpListener::bind("127.0.0.1:0").unwrap();
    let elsewhere = format!("http://{}", other.local_addr().unwrap());
    let sandbox = serving(&format!("['{elsewhere}/orders', /moved]"), "port = 0");
    let mut command = sandbox.command(&["verify", "T-1"]);
    command.envs(["ELSEWHERE", "http_proxy", "HTTP_PROXY", "ALL_PROXY"].map(|name| (name, &elsewhere)));
    let verdict = sandbox.verdict_of(&mut command, "FAIL: PASS FAIL SKIP");
    assert_eq!(verdict.reason(), "level 2 failed: 1 probe failed: GET /moved answered 302");
    assert!(was_never_called(&other));
}

#[test]
fn a_port_that_is_taken_skips_the_level() {
    let holder = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = holder.local_addr().unwrap().port();
    let sandbox = serving("[/orders]", &format!("port = {port}"));
    let verdict = sandbox.verified("PARTIAL: PASS SKIP SKIP");
    assert_eq!(verdict.0["environment_notes"]["port_conflicts"], json!([port]));
    assert!(!sandbox.path("pid").exists());
}

#[test]
fn specs_run_only_against_the_service_that_we_started() {
    let holder = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = holder.local_addr().unwrap().port();
    let sandbox = serving("[]", "e2e = ['touch', 'ran']");
    sandbox.write("pay.spec.ts", "");
    let settings = format!("use: {{ baseURL: 'http://localhost:{port}' }},\n// webServer: {{}},");
    sandbox.write("playwright.config.ts", format!("export default {{\n{settings}\n}}"));
    assert_eq!(sandbox.verified("PARTIAL: PASS SKIP SKIP").level(3)["summary"], format!("port {port} is taken"));

    sandbox.configure("[verify]\ntest = ['true']\nstart = ['false']\nport = 0\ne2e = ['touch', 'ran']");
    assert!(sandbox.verified("FAIL: PASS SKIP FAIL").reason().contains("service failed to start"));
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn verifications_that_share_a_port_take_turns() {
    // Below the range that the system hands out, or another test could be given it between two turns.
    let port = (21_000..22_000).find(|&port| std::net::TcpStream::connect(("127.0.0.1", port)).is_err()).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| serving("[/orders]", &format!("port = {port}")).verified("PASS: PASS PASS SKIP"));
        }
    });
}

#[test]
fn a_service_that_crashes_fails_with_its_error() {
    let sandbox = serving("[/orders]", "");
    sandbox.write("server.js", "ledger.open()");
    let verdict = sandbox.verified("FAIL: PASS FAIL SKIP");
    assert!(verdict.reason().ends_with("to start: ReferenceError: ledger is not defined"), "{}", verdict.reason());
}

#[test]
fn what_could_not_be_checked_is_never_a_pass() {
    let sandbox = project("endpoints: [/orders]\n");
    sandbox.configure("[verify]\ntest = ['true']");
    assert!(sandbox.verified("PARTIAL: PASS SKIP SKIP").reason().contains("set `start`"));

    sandbox.task("T-1", &format!("{HANDED_IN}scope_paths: [pay]\n"));
    sandbox.write("other/cart.spec.ts", "import { test } from '@playwright/test';");
    sandbox.write("pay/sum.spec.ts", "import { test } from 'vitest';");
    sandbox.verified("PASS: PASS SKIP SKIP");
    sandbox.write("pay/page.spec.ts", "import { test } from '@playwright/test';");
    assert_eq!(
        sandbox.verified("PARTIAL: PASS SKIP SKIP").reason(),
        "level 3 was skipped: Playwright is not installed"
    );
}

#[test]
fn stopping_in_the_middle_of_a_probe_shuts_the_service_down() {
    let sandbox = serving("[/hang]", "");
    std::thread::scope(|scope| {
        scope.spawn(|| sandbox.run(&["verify", "T-1"]));
        wait_until("the probe is sent", || sandbox.path("asked").exists());
        sandbox.ok(&["stop", "T-1"]);
    });
    assert_eq!((sandbox.still_runs("pid"), sandbox.verdict_files().len()), (false, 0));
}
