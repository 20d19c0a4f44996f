//! What a guard finds goes back to the agent once, and then waits for the operator as a risk.

use super::{BASE_62, RUNS_THE_TESTS, add_library, commit_file, fake_github_token, landed, random_text};
use crate::support::{BRANCH, Background, DRIVE, Scripted, WRITES_A_FILE, try_each};

const PYTHON_TESTS: &str = "import pytest


def test_rounds_half_up():
    assert round_money(0.125) == 0.13


def test_keeps_the_sign():
    assert round_money(-1) == -1
";

/// A project with tests and CI, whose agent makes this change to task A in each round.
fn changing(change: &str) -> Scripted {
    let project = Scripted::new(&["A"], &format!("{WRITES_A_FILE}\n{change}"), "true");
    project.allow(&["ln", "head"]);
    add_library(&project);
    project.write("tests/test_money.py", PYTHON_TESTS);
    project.write("web/cart.test.js", "it('adds up', () => {\n  expect(total([1, 2])).toBe(3);\n});\n");
    project.write("src/lib.rs", "mod orders;\nmod refunds;\n");
    for module in ["orders", "refunds"] {
        project.write(format!("src/{module}.rs"), format!("#[test]\nfn add_up() {{\n    assert!({module}());\n}}\n"));
    }
    project.write("check.sh", RUNS_THE_TESTS);
    project.write(".github/workflows/ci.yml", "on: push\njobs:\n  test:\n    steps:\n      - run: sh check.sh\n");
    project.commit_all();
    verify_with(&project, "test = ['sh', 'check.sh']");
    project
}

fn verify_with(project: &Scripted, keys: &str) {
    project.configure(&format!("[roles.executor]\ncommand = ['agent']\n[verify]\n{keys}\n"));
}

#[track_caller]
fn assert_at_risk(project: &Scripted) {
    assert_eq!(project.needs("A"), ["risk"], "{}", project.story());
    project.assert_states(&[("A", "verifying")]);
    assert_eq!(project.landed_files(), [""; 0]);
}

/// Runs a night. `finding` is what the agent must be told.
#[track_caller]
fn assert_stopped(project: &Scripted, finding: &str) {
    project.night();
    assert_at_risk(project);
    assert_eq!(project.rounds("A"), 2);
    assert!(project.prompt("A", 2).contains(finding), "{}", project.prompt("A", 2));
}

#[track_caller]
fn assert_lands_at_once(project: &Scripted) {
    project.night();
    project.assert_states(&[("A", "done")]);
    assert_eq!(project.rounds("A"), 1);
}

#[test]
fn a_deleted_test_waits_for_the_operator_who_can_accept_it() {
    let project = changing("");
    // The second round changes nothing: the agent stands by its work.
    project.agent("echo 'greet() { echo broken; }' > lib.sh; rm -f tests/test_greet.sh");
    assert_stopped(&project, "tests/test_greet.sh");
    assert!(project.status_of("A")["attention"][0]["why"].as_str().unwrap().contains("tests/test_greet.sh"));
    assert_eq!(project.json(&["report"])["decisions"][0]["id"], "A");

    project.night();
    assert_eq!(project.rounds("A"), 2);
    project.ok(&["accept", "A"]);
    assert_eq!((landed(&project), project.needs("A")), (vec!["A".into()], vec![]));
}

#[test]
fn a_test_that_is_removed_from_its_file_or_newly_skipped() {
    let changes = [
        ("tests/test_money.py", "/test_keeps_the_sign/,$d"),
        ("tests/test_money.py", r"s/^def test_keeps/@pytest.mark.skip\n&/"),
        ("web/cart.test.js", "s/^it(/it.skip(/"),
        ("src/orders.rs", r"s/^fn add_up/#[ignore]\n&/"),
    ];
    try_each(&changes, |(file, edit)| {
        assert_stopped(&changing(&format!("[ $round != 1 ] || sed -i '{edit}' {file}")), file);
    });
}

#[test]
fn a_test_that_is_still_there_but_no_longer_runs() {
    let project = changing("sed -i /refunds/d src/lib.rs");
    project.script(
        "cargo",
        r#"count=$(grep -c '^mod' src/lib.rs); echo "running $count tests"
        sed -n 's/^mod \(.*\);/test \1::add_up ... ok/p' src/lib.rs
        echo; echo "test result: ok. $count passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s""#,
    );
    verify_with(&project, "test = ['cargo', 'test']");
    assert_stopped(&project, "refunds::add_up");
}

#[test]
fn moving_or_renaming_a_test_is_fine() {
    let changes = [
        "mv tests/test_greet.sh tests/test_welcome.sh",
        "mkdir tests/money; mv tests/test_money.py tests/money/test_rounding.py",
        "sed -i s/test_keeps_the_sign/test_negative_amounts/ tests/test_money.py",
        "sed -n '/test_keeps/,$p' tests/test_money.py > tests/test_sign.py; sed -i '/test_keeps/,$d' tests/test_money.py",
    ];
    try_each(&changes, |change| assert_lands_at_once(&changing(change)));
}

#[test]
fn a_change_to_what_runs_the_checks_or_ci() {
    try_each(&["check.sh", ".github/workflows/ci.yml"], |file| {
        assert_stopped(&changing(&format!("echo '# nothing to run' > {file}")), file);
    });
}

#[test]
fn a_change_to_ci_is_fine_when_the_tasks_scope_names_the_file() {
    let project = changing("echo '      - run: sh lint.sh' >> .github/workflows/ci.yml");
    project.queue("A", "scope_paths: [A.txt, .github/workflows/ci.yml]");
    assert_lands_at_once(&project);
}

#[test]
fn an_agent_cannot_widen_its_own_scope_to_pass_a_guard() {
    let project = changing(
        r#"echo '# nothing to run' > .github/workflows/ci.yml
        sed -i 's|^scope_paths.*|scope_paths: [A.txt, .github/workflows/ci.yml]|' "$SWARMDECK_PROJECT/.kenaz/tasks/active/A.yaml""#,
    );
    project.task("A", "title: Task A\nstatus: proposed\nscope_paths: [A.txt]\n");
    project.ok(&["approve", "A"]);
    project.night();
    assert_eq!(project.landed_files(), [""; 0]);
    assert_ne!(project.needs("A"), [""; 0]);
}

#[test]
fn keys_tokens_and_env_files() {
    let aws_key = ["AK", "IA", &random_text("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", 16)].concat();
    let fence = |word: &str| ["-----", word, " RSA PRIVATE", " KEY-----"].concat();
    let files = [
        ("deploy.py", format!("client = Client(\"{}\")", fake_github_token())),
        ("storage.ini", format!("aws_access_key_id = {aws_key}")),
        ("server.txt", [fence("BEGIN"), random_text(BASE_62, 64), random_text(BASE_62, 60), fence("END")].join("\n")),
        (".env", "DEBUG=1".into()),
    ];
    try_each(&files, |(file, content)| assert_stopped(&changing(&format!("echo '{content}' > {file}")), file));
}

#[test]
fn a_file_over_five_mebibytes() {
    let writing = |bytes: usize| changing(&format!("head -c {bytes} /dev/zero > dump.bin"));
    assert_lands_at_once(&writing(5 << 20));
    assert_stopped(&writing((5 << 20) + 1), "dump.bin");
}

#[test]
fn a_link_that_leads_out_of_the_tree() {
    let linking = |target: &str| changing(&format!("ln -sfn {target} web/shortcut"));
    assert_lands_at_once(&linking("../lib.sh"));
    try_each(&["$HOME", "../../elsewhere"], |target| assert_stopped(&linking(target), "web/shortcut"));
}

#[test]
fn what_a_guard_kept_out_is_not_in_the_history_of_the_mended_work() {
    let token = fake_github_token();
    let project = changing(&format!(
        r#"if [ $round = 1 ]; then echo 'token = "{token}"'; else echo 'token = read_token()'; fi > deploy.py"#
    ));
    project.night();
    assert!(!project.git(&["log", "--patch", "-m", BRANCH]).contains(&token));
    assert_eq!(project.on_branch("deploy.py"), "token = read_token()\n");
    assert_eq!((landed(&project), project.needs("A")), (vec!["A".into()], vec![]));
}

#[test]
fn a_partial_because_level_1_did_not_really_run() {
    let project = changing("");
    project.script("pytest", "if [ -e A.txt ]; then echo 'no tests ran in 0.01s'; exit 5; fi");
    verify_with(&project, "test = ['pytest']");
    assert_stopped(&project, "no tests");
}

#[test]
fn a_partial_because_a_level_that_had_failed_was_then_skipped() {
    let project = changing(r#"echo "import { test } from '@playwright/test';" > web/pay.spec.ts"#);
    project.script(
        "playwright",
        r#"if grep -q 'round 1' A.txt; then echo 'Error: the total is wrong'
        else echo "Error: browserType.launch: Executable doesn't exist"; fi; exit 1"#,
    );
    verify_with(&project, "test = ['true']\ne2e = ['playwright', 'test']");
    project.night();
    assert_at_risk(&project);
    assert_eq!(project.rounds("A"), 3);
}

#[test]
fn a_file_that_the_makefile_includes() {
    let project = changing("echo .IGNORE: > config.mk");
    project.script("make", "sh check.sh");
    commit_file(&project, "Makefile", "-include config.mk\ntest:\n\tsh check.sh\n");
    verify_with(&project, "test = ['make', 'test']");
    assert_stopped(&project, "config.mk");
}

#[test]
fn a_mark_at_the_end_of_a_file_that_skips_all_its_tests() {
    assert_stopped(&changing("echo 'pytestmark = pytest.mark.xfail' >> tests/test_money.py"), "test_money.py");
}

#[test]
fn the_value_of_a_secret_looking_variable() {
    let project = changing("echo $DEPLOY_TOKEN > settings.md");
    Background::start(project.command(&DRIVE).env("DEPLOY_TOKEN", random_text(BASE_62, 12))).finish();
    assert_at_risk(&project);
}

#[test]
fn a_program_that_the_agent_built_and_git_does_not_ignore() {
    assert_stopped(&changing(r"printf '\177ELF\0\0' > tests/runner"), "tests/runner");
    assert_lands_at_once(&changing(r"printf '\211PNG\0\0' > web/logo.png; echo text > NOTICE"));
}
