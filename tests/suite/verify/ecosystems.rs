//! Each ecosystem's detected set-up and checks, in a clean checkout: a sound change passes, and a breaking one fails.
//!
//! The tests that run only on request need their tool on `PATH`, and most of them its registry.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use swarmdeck::model::Verdict;

use super::clean_checkout::{OwnCheckout, PASS};
use super::projects::{allow_cargo, allow_python};
use crate::support::*;

const FAIL: &str = "Forseti: FAIL | L1:FAIL L2:SKIP L3:SKIP";

/// The variables through which tools find the certificates of their registries.
fn certificates() -> Vec<(&'static str, std::ffi::OsString)> {
    let names = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "PIP_CERT"];
    names.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))).collect()
}

/// A project in which the operator has run the shell script `prepare`, and then committed.
fn prepared(sandbox: Sandbox, files: &[(&str, &str)], prepare: &str) -> OwnCheckout {
    files.iter().for_each(|(file, text)| sandbox.write(file, text));
    sandbox.write(".gitignore", "node_modules\n.venv\n.yarn\n.pnp.*\ntarget\n*.egg-info\nbuild\n");
    let finished = finish(sandbox.program("sh", &["-ec", prepare]).envs(certificates()));
    assert_eq!(finished.code, 0, "{finished:?}");
    let mut project = OwnCheckout::of(sandbox);
    project.variables = certificates();
    project
}

fn with_tools(tools: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.allow(tools);
    sandbox
}

impl OwnCheckout {
    /// The job's fields for the project's detected commands.
    fn detected(&self) -> Value {
        let found = swarmdeck::verify::detect(&self.sandbox.root, &Default::default());
        // This process is not the product, and has another `PATH`, on which it may find a linter.
        let mut setup = found.setup.unwrap_or_default();
        if setup.get(1).is_some_and(|word| word == "python-env") {
            setup[0] = binary();
        }
        json!({"clean_checkout": setup, "commands": {"build": found.build, "test": found.test}})
    }

    #[track_caller]
    fn expect(&self, job: Value, note: &str) -> Verdict {
        let verdict = self.check(job);
        let logs: String = verdict.evidence.iter().map(|name| self.log(name.to_str().unwrap())).collect();
        assert_eq!(verdict.note(), note, "{logs}");
        verdict
    }

    /// The project's test wants the 3 in this file, and prints `wrong total` otherwise.
    #[track_caller]
    fn tells_sound_from_broken(&self, file: &str) {
        let sound = self.sandbox.read(file);
        self.expect(self.detected(), PASS);
        self.commit(&[(file, &sound.replace('3', "4"))]);
        self.expect(self.detected(), FAIL);
        assert!(self.log("level1_test.log").contains("wrong total"), "{}", self.log("level1_test.log"));
        self.commit(&[(file, &sound)]);
        self.expect(self.detected(), PASS);
        assert_eq!(self.sandbox.git(&["-C", self.checkout.to_str().unwrap(), "status", "--porcelain"]), "");
    }
}

/// A workspace whose test reaches the member `core` only through the package manager.
fn javascript(sandbox: Sandbox, version_of_core: &str, prepare: &str) -> OwnCheckout {
    let package = json!({"name": "shop", "private": true, "workspaces": ["core"], "scripts": {"test": "node test.js"},
        "dependencies": {"core": version_of_core}});
    let files = [
        ("package.json", &*format!("{package:#}\n")),
        ("test.js", "require('assert').equal(require('core'), 3, 'wrong total')"),
        ("core/package.json", "{\n  \"name\": \"core\",\n  \"version\": \"1.0.0\"\n}\n"),
        ("core/index.js", "module.exports = 3"),
    ];
    let project = prepared(sandbox, &files, prepare);
    project.tells_sound_from_broken("core/index.js");
    project
}

#[test]
fn npm_with_and_without_a_lock_file() {
    for prepare in ["npm install", "true"] {
        let sandbox = with_tools(&["node", "npm"]);
        sandbox.write(sandbox.home.join(".npmrc"), "offline=true\nupdate-notifier=false\n");
        javascript(sandbox, "1.0.0", prepare);
    }
}

#[test]
#[ignore = "needs pnpm"]
fn pnpm() {
    let sandbox = with_tools(&["node", "pnpm"]);
    javascript(sandbox, "workspace:*", "echo 'packages: [core]' > pnpm-workspace.yaml; pnpm add -w is-number");
}

/// Yarn has a registry of its own, which a machine that reaches npm's may not reach.
fn npm_registry() -> String {
    let output = std::process::Command::new("npm").args(["config", "get", "registry"]).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().trim_end_matches('/').into()
}

#[test]
#[ignore = "needs Yarn 1 as `yarn`"]
fn yarn_classic() {
    javascript(with_tools(&["node", "yarn"]), "1.0.0", &format!("yarn add -W is-number --registry {}", npm_registry()));
}

#[test]
#[ignore = "needs Yarn 4 as `yarn-berry`"]
fn yarn_berry() {
    for linker in ["pnp", "node-modules"] {
        let sandbox = with_tools(&["node", "yarn-berry", "chmod"]);
        fs::rename(sandbox.bin.join("yarn-berry"), sandbox.bin.join("yarn")).unwrap();
        sandbox.write(".yarnrc.yml", format!("nodeLinker: {linker}\nnpmRegistryServer: {}\n", npm_registry()));
        let project = javascript(sandbox, "workspace:*", "yarn add is-number");
        assert_eq!(project.checkout.join(".pnp.cjs").exists(), linker == "pnp");
    }
}

#[test]
#[ignore = "needs bun"]
fn bun() {
    javascript(with_tools(&["node", "bun"]), "workspace:*", "bun add is-number");
}

const PYTHON_TEST: &str = "import core, unittest
class Total(unittest.TestCase):
    def test_total(self): assert core.TOTAL == 3, 'wrong total'
";
const CORE: &str = "packages/core/src/core/__init__.py";
const CORE_MANIFEST: (&str, &str) = (
    "packages/core/pyproject.toml",
    "[project]\nname = 'core'\nversion = '1'\n[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'",
);

/// A monorepo whose test imports `packages/core`, checked from a shell in which the operator's `.venv` is active.
fn python(tools: &[&str], files: &[(&str, &str)], prepare: &str) -> OwnCheckout {
    let sandbox = with_tools(tools);
    allow_python(&sandbox, "venv");
    let files = [&[(CORE, "TOTAL = 3\n"), CORE_MANIFEST, ("tests/test_total.py", PYTHON_TEST)], files].concat();
    let mut project = prepared(sandbox, &files, prepare);
    let venv = project.sandbox.path(".venv");
    let path = std::env::join_paths([venv.join("bin"), project.sandbox.bin.clone()]).unwrap();
    project.variables.push(("PATH", path));
    project.variables.extend(["VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"].map(|name| (name, venv.clone().into())));
    project
}

/// The operator's environment still imports the main checkout's code.
fn operators_environment_is_untouched(project: &OwnCheckout) {
    let mut python = Command::new(project.sandbox.path(".venv/bin/python3"));
    let found = finish(python.args(["-B", "-c", "import core; print(core.__file__)"]));
    assert!(found.out.starts_with(project.sandbox.root.to_str().unwrap()), "{found:?}");
}

/// Installs `core` as pip does, without its registry: in one of three ways, with a library and its command beside it.
fn installed_by_hand(how: &str) -> OwnCheckout {
    let prepare = format!(
        r#"python3 -m venv --without-pip .venv; main=$PWD; cd .venv/lib/*/site-packages; {how}
        echo 'import unittest; main = lambda: unittest.main(None, argv=["", "discover", "tests"])' > runner.py
        mkdir runner-1.dist-info; printf '[console_scripts]\nrun-tests = runner:main\n' > runner-1.dist-info/entry_points.txt"#
    );
    python(&[], &[], &prepare)
}

#[test]
fn pip_runs_the_tasks_code_however_the_main_checkout_is_installed() {
    for how in [
        "echo $main/packages/core/src > __editable__.core.pth",
        r#"echo "import sys; sys.path.append('$main/packages/core/src')" > __editable___core_finder.py
           echo 'import __editable___core_finder' > __editable__.core.pth"#,
        r#"mkdir core core-1.dist-info; echo 'TOTAL = 3' > core/__init__.py
           echo "{\"url\": \"file://$main/packages/core\", \"dir_info\": {}}" > core-1.dist-info/direct_url.json"#,
    ] {
        let project = installed_by_hand(how);
        project.tells_sound_from_broken(CORE);
        operators_environment_is_untouched(&project);
    }
}

#[test]
fn a_worktree_that_was_never_set_up_borrows_python_for_a_configured_command() {
    let project = installed_by_hand("echo $main/packages/core/src > core.pth");
    let job = json!({"clean_checkout": null, "commands": {"test": ["run-tests"]}});
    project.expect(job.clone(), PASS);
    project.commit(&[(CORE, "TOTAL = 4")]);
    assert!(project.expect(job, FAIL).why().contains("test_total"));
    assert!(!project.checkout.join(".venv").exists());
}

#[test]
#[ignore = "needs PyPI"]
fn pip_installs_what_a_task_adds_and_forgets_it_afterwards() {
    let prepare = "python3 -m venv .venv; .venv/bin/pip install pytest -e packages/core";
    let project = python(&[], &[("requirements.txt", "pytest\n")], prepare);
    project.tells_sound_from_broken(CORE);
    project.commit(&[("requirements.txt", "pytest\nsix\n"), (CORE, "import six\nTOTAL = 3\n")]);
    project.expect(project.detected(), PASS);
    project.commit(&[("requirements.txt", "pytest\n")]);
    project.expect(project.detected(), FAIL);
    operators_environment_is_untouched(&project);
}

#[test]
#[ignore = "needs uv and PyPI"]
fn uv() {
    let manifest =
        "[project]\nname = 'shop'\nversion = '1'\nrequires-python = '>=3.9'\n[dependency-groups]\ntest = ['pytest']
        [tool.uv.workspace]\nmembers = ['packages/*']";
    let project = python(&["uv"], &[("pyproject.toml", manifest)], "uv sync --all-packages --group test");
    project.tells_sound_from_broken(CORE);
    operators_environment_is_untouched(&project);
}

#[test]
#[ignore = "needs Poetry and PyPI"]
fn poetry() {
    let manifest = "[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = '^3.10'
        core = { path = 'packages/core', develop = true }\n[tool.poetry.group.test.dependencies]\npytest = '*'";
    let prepare = "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install";
    let project = python(&["poetry"], &[("pyproject.toml", manifest)], prepare);
    // Poetry itself imports a module of this name.
    project.commit(&[("cleo.py", "")]);
    project.tells_sound_from_broken(CORE);
    operators_environment_is_untouched(&project);
}

#[test]
fn cargo_never_takes_another_checkouts_binary() {
    for setting in ["CARGO_TARGET_DIR", "target-dir", "build-dir"] {
        let sandbox = Sandbox::new();
        allow_cargo(&sandbox);
        let shared = sandbox.home.join("shared");
        let code = "#[test] fn total() { assert!(1 + 2 == 3, \"wrong total\") }";
        let manifest = "[package]\nname = 'total'\nedition = '2021'\n[lib]\ndoctest = false\n";
        let mut project =
            prepared(sandbox, &[("Cargo.toml", manifest), ("src/lib.rs", code)], "cargo generate-lockfile");
        if setting == "CARGO_TARGET_DIR" {
            project.variables.push((setting, shared.clone().into()));
        } else {
            let config = project.sandbox.home.join(".cargo/config.toml");
            project.sandbox.write(config, format!("[build]\n{setting} = {shared:?}"));
        }
        // The main checkout builds its sound code after the task has written its broken code.
        project.commit(&[("src/lib.rs", &code.replace('3', "4"))]);
        assert_eq!(finish(project.sandbox.program("cargo", &["test"]).envs(project.variables.clone())).code, 0);
        assert!(shared.exists());
        assert!(project.expect(project.detected(), FAIL).why().contains("wrong total"));
    }
}

#[test]
#[ignore = "needs Go"]
fn go() {
    let test = "package total\nimport \"testing\"\nfunc TestTotal(t *testing.T) { if Total != 3 { t.Fatal(\"wrong total\") } }";
    let library = [
        ("go.mod", "module shop\ngo 1.21\n"),
        ("total/a.go", "package total\nconst Total = 3"),
        ("total/a_test.go", test),
    ];
    for program in [&[][..], &[("main.go", "package main\nfunc main() {}")]] {
        let project = prepared(with_tools(&["go"]), &[&library, program].concat(), "true");
        project.tells_sound_from_broken("total/a.go");
        assert!(project.log("level1_test.log").contains("--- PASS: TestTotal"));
    }
}

const RECIPE: &str = "test:\n\t@sh test/total.sh\n";
const SHELL_PROJECT: [(&str, &str); 2] =
    [("total", "3"), ("test/total.sh", "grep -q 3 total || { echo wrong total; exit 1; }")];

#[test]
fn make_runs_a_target_that_shares_its_name_with_a_folder() {
    let files = [&SHELL_PROJECT[..], &[("Makefile", RECIPE)]].concat();
    prepared(with_tools(&["make"]), &files, "true").tells_sound_from_broken("total");
}

#[test]
#[ignore = "needs just"]
fn just() {
    let files = [&SHELL_PROJECT[..], &[("justfile", RECIPE)]].concat();
    prepared(with_tools(&["just"]), &files, "true").tells_sound_from_broken("total");
}

#[test]
fn playwright_says_which_specs_there_are() {
    let project =
        OwnCheckout::new(&[("playwright.config.js", ""), ("e2e/pay.flow.js", ""), ("other/cart.flow.js", "")]);
    let list = r#"{"config": {"rootDir": "e2e"}, "suites": [{"file": "pay.flow.js"}, {"file": "../other/cart.flow.js"}], "errors": []}"#;
    let stand_in = format!(
        "case $2 in --list) echo '{list}' > $PLAYWRIGHT_JSON_OUTPUT_FILE;; *) echo \"Error: $5$6\"; exit 1;; esac"
    );
    project.sandbox.script("playwright", &stand_in);
    let job = |scope| json!({"scope_paths": [scope], "commands": {"test": ["true"], "e2e": ["playwright", "test"]}});
    let failed = project.expect(job("{src,e2e}/**/*.{js,ts}"), "Forseti: FAIL | L1:PASS L2:SKIP L3:FAIL");
    assert!(failed.why().contains("pay") && !failed.why().contains("cart"), "{}", failed.why());
    project.expect(job("src"), PASS);
    let invalid = project.expect(job("{src,e2e"), "Forseti: PARTIAL | L1:PASS L2:SKIP L3:SKIP");
    assert!(invalid.why().ends_with("{src,e2e in the task's scope is not a valid pattern"));
}
