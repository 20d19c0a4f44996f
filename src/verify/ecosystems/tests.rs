use std::fs;

use super::*;

fn detected(files: &[(&str, &str)], configured: VerifySettings) -> VerifySettings {
    let root = tempfile::tempdir().unwrap();
    for (file, content) in files {
        let path = root.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    detect(root.path(), &configured)
}

fn line(words: Words) -> String {
    words.unwrap_or_default().join(" ")
}

/// The set-up and the test command.
fn lines(files: &[(&str, &str)]) -> [String; 2] {
    let found = detected(files, VerifySettings::default());
    [line(found.setup), line(found.test)]
}

fn scripts(scripts: &str) -> VerifySettings {
    detected(&[("package.json", &format!("\u{feff}{{\"scripts\": {scripts}}}"))], VerifySettings::default())
}

const PACKAGE: (&str, &str) = ("package.json", r#"{"scripts": {"test": "vitest run"}}"#);

#[test]
fn the_placeholder_that_npm_init_writes_is_no_test() {
    let found = scripts(r#"{"test": "echo \"Error: no test specified\" && exit 1"}"#);
    assert_eq!(found, VerifySettings::default());
}

#[test]
fn a_start_script_may_name_its_port() {
    assert_eq!(scripts(r#"{"start": "next start -p 4000"}"#).port, Some(4000));
}

#[test]
fn the_lock_file_names_the_package_manager() {
    for (lock, setup, test) in [
        (("package-lock.json", ""), "npm install --no-save --no-audit --no-fund", "npm run test"),
        (("pnpm-lock.yaml", ""), "pnpm install --frozen-lockfile", "pnpm run test"),
        (("yarn.lock", "# yarn lockfile v1"), "yarn install --frozen-lockfile --non-interactive", "yarn run test"),
        (("yarn.lock", "# generated\n\n__metadata:\n"), "yarn install --immutable", "yarn run test"),
        (("bun.lock", ""), "bun install --frozen-lockfile --backend=copyfile", "bun run test"),
    ] {
        assert_eq!(lines(&[PACKAGE, lock]), [setup, test]);
    }
    assert_eq!(lines(&[("package.json", "{}"), ("bun.lock", ""), ("src/a.test.ts", "")])[1], "bun test");
    assert_eq!(lines(&[("package.json", "{ broken")])[1], "npm run test");
}

#[test]
fn a_pinned_manager_outranks_a_stray_lock_file() {
    let package = ("package.json", r#"{"packageManager": "yarn@4.1.0", "scripts": {"test": "jest"}}"#);
    assert!(lines(&[package, ("pnpm-lock.yaml", "")])[0].ends_with("yarn install --immutable"));
}

#[test]
fn a_member_of_a_workspace_goes_by_the_workspaces_lock_file() {
    let top = tempfile::tempdir().unwrap();
    for file in [".git/HEAD", "pnpm-lock.yaml", "pnpm-workspace.yaml", "web/package.json"] {
        fs::create_dir_all(top.path().join(file).parent().unwrap()).unwrap();
        fs::write(top.path().join(file), PACKAGE.1).unwrap();
    }
    assert_eq!(line(detect(&top.path().join("web"), &VerifySettings::default()).test), "pnpm run test");
}

#[test]
fn two_languages_are_both_checked_and_configuration_wins() {
    let configured = VerifySettings { build: Some(Vec::new()), ..VerifySettings::default() };
    let found = detected(&[("Cargo.toml", "[workspace]"), PACKAGE], configured);
    assert_eq!(found.test, command(&["sh", "-c", "cargo test --workspace && npm run test"]));
    assert_eq!(found.build, Some(Vec::new()));
}

#[test]
fn python_goes_by_its_lock_file_and_needs_tests_of_its_own() {
    let manifest = ("pyproject.toml", "[project.optional-dependencies]\ntest = ['pytest']\ngpu = ['torch']");
    let [setup, test] = lines(&[manifest, ("uv.lock", "")]);
    assert!(setup.ends_with("uv sync --frozen --extra test"), "{setup}");
    assert_eq!(test, "uv run --frozen --extra test python -m pytest");
    let [setup, test] = lines(&[manifest, ("poetry.lock", "")]);
    assert!(setup.ends_with("poetry install --sync --no-interaction --extras test"), "{setup}");
    assert_eq!(test, "poetry run python -m pytest");

    let plain = [("tests/unit/test_a.py", ""), (".venv/bin/pytest", ""), (".venv/bin/python3", "")];
    assert_eq!(lines(&plain)[1], "python3 -m pytest");
    assert_eq!(lines(&[("pyproject.toml", ""), ("node_modules/gyp/test_a.py", "")]), ["", ""]);
}

#[test]
fn go_tests_every_module_of_a_workspace() {
    assert_eq!(lines(&[("go.mod", "")]), ["", "go test -v ./..."]);
    let workspace = "go 1.22\nuse ./api\nuse (\n\t./cli/ // tools\n\t../other\n)\nreplace a => ./b\n";
    assert_eq!(lines(&[("go.work", workspace)])[1], "go test -v ./api/... ./cli/...");
}

#[test]
fn a_recipe_is_used_where_no_language_has_tests() {
    for (files, test) in [
        (&[("Makefile", "all test: a.o\n"), ("tools/test_a.py", "")][..], "make test"),
        (&[("Makefile", "test := 1\nX = test: a\ncheck:\n")], "make check"),
        (&[("Makefile", "test:\n"), ("test/a.c", "")], "make -B test"),
        (&[("Makefile", ".PHONY: a \\\n test\ntest:\n"), ("test/a.c", "")], "make test"),
        (&[("Makefile", "test:\n"), PACKAGE], "npm run test"),
        (&[("Makefile", "unit-test:\n")], ""),
        (&[("justfile", "@test filter='a:b' *args: build\n"), ("Makefile", "test:\n")], "just test"),
        (&[("justfile", "test := 'a'\ntest name:\ntest-all:\n")], ""),
    ] {
        assert_eq!(lines(files)[1], test, "{files:?}");
    }
}
