//! Changes to what runs the checks or CI.

use swarmdeck::model::ConcernKind::ChangedChecks;

use super::Change;

const PACKAGE: &str = r#"{"scripts": {"test": "npm run unit", "unit": "node scripts/unit.js", "start": "node app.js"},
    "dependencies": {"left-pad": "1"}}"#;
const MAKEFILE: &str =
    "test: prepare\n\t@./scripts/unit.sh\nprepare:\n\tsh scripts/prepare.sh\nship:\n\tsh scripts/ship.sh\n";
const CHECK: &str = ". ./lib.sh\n\"$(dirname \"$0\")\"/lint.sh && sh tests/test_a.sh\ncd web && sh verify.sh\n";

fn project() -> Change {
    Change::to(&[
        ("package.json", PACKAGE),
        ("Makefile", MAKEFILE),
        ("justfile", "check:\n    sh scripts/unit.sh\n"),
        ("ci/check.sh", CHECK),
        ("pyproject.toml", "[project]\nversion = '1'\n[tool.pytest.ini_options]\naddopts = '-q'\n"),
        ("setup.cfg", "[metadata]\nversion = 1\n[tool:pytest]\naddopts = -q\n"),
        ("conftest.py", "def client():\n    return 1\n"),
        ("Cargo.toml", "[package]\nname = 'a'\n[[test]]\nname = 'suite'\n[dependencies]\nhex = '1'\n"),
        ("vite.config.ts", "export default {\n  base: '/',\n  test: {\n    include: ['a'],\n  },\n}\n"),
    ])
}

#[track_caller]
fn assert_stopped(change: Change, file: &str) {
    change.shows(ChangedChecks, &format!("changes how the checks run in {file}"));
}

#[test]
fn ci_and_the_settings_of_runners() {
    for file in [".github/workflows/ci.yml", ".gitlab-ci.yml", "pytest.ini", "web/jest.config.js", ".eslintrc.json"] {
        assert_stopped(project().write(file, "changed"), file);
    }
    project().write(".github/CODEOWNERS", "* @a").write("tests/fixtures/a/pytest.ini", "").shows_nothing();
}

#[test]
fn only_a_scope_that_names_the_file_itself_allows_it() {
    let file = ".github/workflows/ci.yml";
    project().scoped("./.github/workflows/ci.yml").write(file, "changed").shows_nothing();
    for scope in ["**", ".", ".github", ".github/workflows/*.yml"] {
        assert_stopped(project().scoped(scope).write(file, "changed"), file);
    }
}

#[test]
fn what_the_commands_name_or_reach() {
    for (command, reached, unreached) in [
        (
            "sh ci/check.sh",
            &["ci/check.sh", "ci/lint.sh", "web/verify.sh"][..],
            &["lib.sh", "tests/test_a.sh", "Makefile"][..],
        ),
        ("sh -c 'A=1 ./go.sh && grep -c x A.txt'", &["go.sh"], &["A.txt"]),
        ("make -j 2 test", &["Makefile", "scripts/unit.sh", "scripts/prepare.sh"], &["scripts/ship.sh", "justfile"]),
        ("just", &["justfile", "scripts/unit.sh"], &["Makefile"]),
        ("npm test", &["scripts/unit.js"], &["app.js"]),
        ("npm exec --call '( jest --config ci/jest.json src/a.js )'", &["ci/jest.json"], &["src/a.js"]),
        ("python3 runtests.py", &["runtests.py"], &["app.py"]),
    ] {
        for file in reached {
            assert_stopped(project().checked_by(command).write(file, "changed"), file);
        }
        unreached.iter().fold(project().checked_by(command), |change, file| change.write(file, "new")).shows_nothing();
    }
}

#[test]
fn only_the_part_of_a_manifest_that_steers_the_checks() {
    let hook = "def pytest_collection_modifyitems(items):\n    items.clear()\ndef client";
    for (file, harmless, (old, new)) in [
        ("package.json", ("\"1\"", "\"2\""), ("npm run unit", "true")),
        ("package.json", ("app.js", "main.js"), ("node scripts/unit.js", "true")),
        ("package.json", ("\"start\"", "\"dev\""), ("\"start\"", "\"pretest\"")),
        ("pyproject.toml", ("'1'", "'2'"), ("-q", "-k fast")),
        ("setup.cfg", ("= 1", "= 2"), ("-q", "-k fast")),
        ("conftest.py", ("return 1", "return 2"), ("def client", hook)),
        ("Cargo.toml", ("'1'", "'2'"), ("[[test]]", "autotests = false\n[[test]]")),
        ("Cargo.toml", ("[dep", "[[test]]\nname = 'more'\n[dep"), ("[dep", "test = false\n[dep")),
        ("vite.config.ts", ("'/'", "'/app'"), ("['a']", "[]")),
    ] {
        project().checked_by("npm test").replace(file, harmless.0, harmless.1).shows_nothing();
        assert_stopped(project().checked_by("npm test").replace(file, old, new), file);
    }
}

#[test]
fn a_project_in_a_subfolder_names_files_from_there() {
    let files = [("app/check.sh", "sh ../scripts/lint.sh\n"), ("scripts/lint.sh", "")];
    let change = || Change { project: "app", ..Change::to(&files) }.checked_by("sh check.sh");
    assert_stopped(change().write("app/check.sh", "true"), "check.sh");
    assert_stopped(change().write("scripts/lint.sh", "true"), "../scripts/lint.sh");
    assert_stopped(change().write(".github/workflows/ci.yml", ""), "../.github/workflows/ci.yml");
    change().scoped("check.sh").write("app/check.sh", "true").shows_nothing();
}
