//! Level 2: the service starts, and each of the task's endpoints answers 2xx with its required fields.

use std::fs;
use std::io::Read;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use super::service::{self, ServiceStart};
use super::{Checks, outcome};
use crate::model::{Endpoint, Level, count};

/// For the whole level, from the service's start.
const LIMIT: Duration = Duration::from_secs(120);
const PROBE_LIMIT: Duration = Duration::from_secs(30);
const LONGEST_BODY: u64 = 16 << 20;
const KEPT_CHARACTERS: usize = 500;

#[derive(Default, Serialize)]
struct Probe {
    method: String,
    path: String,
    status: Option<u16>,
    duration_ms: u128,
    passed: bool,
    error: Option<String>,
    body: String,
}

impl Checks<'_> {
    pub(super) fn level2(&mut self) -> Result<Level> {
        if self.job.endpoints.is_empty() {
            return Ok(outcome::skipped("the task has no endpoints"));
        }
        let Some(command) = self.start_command() else {
            return Ok(outcome::hindered("no command starts the service; set `start` under [verify]"));
        };
        let path = self.evidence.join("level2_probe.json");
        let report = |report: Value| {
            fs::write(&path, format!("{report:#}\n")).with_context(|| format!("cannot write {}", path.display()))
        };
        let service = match self.start_service(command)? {
            ServiceStart::Up(service) => service,
            ServiceStart::PortTaken(port) => return Ok(self.port_taken(port)),
            ServiceStart::Failed { why, exit_code } => {
                report(json!({"healthy": false, "error": why, "probes": []}))?;
                return Ok(service::failed_to_start("http", &why, exit_code));
            }
        };
        let deadline = Instant::now() + LIMIT.saturating_sub(service.startup);
        let mut probes = Vec::new();
        for endpoint in &self.job.endpoints {
            self.runner.ensure_not_stopped()?;
            probes.push(probe(service.address, endpoint, deadline));
        }
        let (address, startup_ms) = (service.address.to_string(), service.startup.as_millis());
        report(json!({"address": address, "healthy": true, "startup_ms": startup_ms, "probes": probes}))?;
        self.service = Some(service);

        let failures: Vec<String> =
            probes.iter().filter_map(|it| Some(format!("{} {} {}", it.method, it.path, it.error.as_ref()?))).collect();
        Ok(match failures.first() {
            Some(first) => {
                let summary = format!("{} failed: {first}", count(failures.len(), "probe"));
                outcome::failed("http", Some(1), summary)
            }
            None => outcome::passed("http", format!("{} passed", count(probes.len(), "probe"))),
        })
    }
}

fn probe(address: SocketAddr, endpoint: &Endpoint, deadline: Instant) -> Probe {
    let since = Instant::now();
    let mut probe =
        Probe { method: service::method(endpoint).into(), path: service::target(endpoint), ..Probe::default() };
    let mut ask = || -> Result<()> {
        let left = deadline.checked_duration_since(since).context("was not asked: the level ran out of time")?;
        let response = service::request(address, endpoint, left.min(PROBE_LIMIT)).context("got no answer")?;
        let (status, mut body) = (response.status(), Vec::new());
        probe.status = Some(status.as_u16());
        let read = response.into_body().into_reader().take(LONGEST_BODY).read_to_end(&mut body);
        probe.body = String::from_utf8_lossy(&body).chars().take(KEPT_CHARACTERS).collect();
        ensure!(status.is_success(), "answered {}", status.as_u16());
        read.context("broke off its answer")?;
        if !endpoint.required_fields.is_empty() {
            let answer: Value = serde_json::from_slice(&body).ok().context("did not answer in JSON")?;
            let fields = endpoint.required_fields.iter().map(String::as_str);
            let lacking: Vec<&str> = fields.filter(|field| !has_field(&answer, field)).collect();
            ensure!(lacking.is_empty(), "lacks {}", lacking.join(", "));
        }
        Ok(())
    };
    let error = ask().err().map(|error| format!("{error:#}"));
    Probe { passed: error.is_none(), error, duration_ms: since.elapsed().as_millis(), ..probe }
}

/// A field may be nested, as in `order.total`. A list has a field if it has items and they all do.
fn has_field(value: &Value, field: &str) -> bool {
    match value {
        Value::Array(items) => !items.is_empty() && items.iter().all(|item| has_field(item, field)),
        Value::Object(fields) if fields.contains_key(field) => true,
        _ => field.split_once('.').is_some_and(|(first, rest)| value.get(first).is_some_and(|it| has_field(it, rest))),
    }
}
