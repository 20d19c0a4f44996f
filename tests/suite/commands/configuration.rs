use crate::support::Sandbox;

#[test]
fn a_bad_key_or_value_is_named_with_its_file_line_and_nearest_name() {
    let sandbox = Sandbox::new();
    for (toml, expected) in [
        (
            "theme = 'dark'\n[limits]\nmax_run = 2\n",
            "swarmdeck.toml:3: unknown key `max_run`; the nearest valid one is `max_runs`",
        ),
        (
            "[roles.x]\nagent = 'cluade'\n",
            "swarmdeck.toml:2: unknown value `cluade`; the nearest valid one is `claude`",
        ),
        ("\nstuck_after = 30\n", "swarmdeck.toml:2: expected text; write a span such as \"30m\""),
        ("[limits]\nmax_runs = 0\n", "swarmdeck.toml:2: "),
        ("[limits\n", "swarmdeck.toml:1: "),
    ] {
        sandbox.write("swarmdeck.toml", toml);
        let finished = sandbox.run(&["status"]);
        assert!(finished.code == 2 && finished.err.contains(expected), "{finished:?}");
    }
}

#[test]
fn a_key_under_the_wrong_table_or_a_name_in_another_case_gets_the_right_advice() {
    let sandbox = Sandbox::new();
    for (toml, expected) in [
        ("agent = 'CLAUDE'", ":1: unknown value `CLAUDE`; write it in lower case, as `claude`"),
        ("[roles.x]\nkind = 'Review'", ":2: unknown value `Review`; write it in lower case, as `review`"),
        ("agent = 'gpt'", ":1: unknown value `gpt`; the valid ones are claude, codex, "),
        ("[LIMITS]", ":1: unknown key `LIMITS`; write it in lower case, as `limits`"),
        ("budget_usd = 5", ":1: unknown key `budget_usd` here; `budget_usd` belongs under [limits]"),
        ("[autopilot]\nbudget = 5", ":2: unknown key `budget` here; `budget_usd` belongs under [limits]"),
        ("[verify]\nsetup = []", ":2: unknown key `setup` here; `setup` belongs under [worktree]"),
        ("[limits]\nagent = 'codex'", "`agent` belongs above the first table or under [roles.NAME]"),
        ("[verify]\ntimeout = 9", "nearest valid one is `timeout_seconds`, and `timeout` belongs under [roles.NAME]"),
    ] {
        sandbox.write("swarmdeck.toml", toml);
        let finished = sandbox.run(&["status"]);
        assert!(finished.code == 2 && finished.err.contains(expected), "{finished:?}");
    }
    sandbox.write("swarmdeck.toml", "theme = 'DARK'");
    assert!(sandbox.run(&["doctor"]).out.contains("there is no theme called `DARK`; the nearest is `dark`"));
}

#[test]
fn a_status_word_can_be_taught_without_trust_and_as_windows_saves_it() {
    let sandbox = Sandbox::new();
    sandbox.task("A", "status: On Ice\n");
    assert_eq!(sandbox.status_of("A")["state"], "unknown");
    assert!(sandbox.ok(&["doctor"]).contains("on_ice = \"shelved\""));
    let toml = "\u{feff}[statuses]\r\non-ice = \"shelved\"\r\n";
    for bytes in [toml.as_bytes().to_vec(), toml.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        sandbox.write("swarmdeck.toml", bytes);
        assert_eq!(sandbox.status_of("A")["state"], "shelved");
    }
}

#[test]
fn a_projects_commands_need_trust_for_that_exact_content_and_then_win() {
    let sandbox = Sandbox::new();
    sandbox.task("A", "status: pending\n");
    sandbox.configure("[roles.executor]\ncommand = ['users-own']\n");
    let dispatch = ["dispatch", "A", "--dry-run"];
    assert!(sandbox.ok(&dispatch).contains("users-own"));
    for command in ["first", "second"] {
        sandbox.write("swarmdeck.toml", format!("[roles.executor]\ncommand = ['{command}', '{{task_id}}']\n"));
        assert!(sandbox.refused(&[&dispatch[..], &["--force"]].concat()).contains("swarmdeck trust"));
        assert!(sandbox.ok(&["trust"]).contains(command));
        assert!(sandbox.ok(&dispatch).contains(&format!("{command} A")));
    }
}

#[test]
fn init_describes_what_it_finds_and_every_line_of_it_can_be_turned_on() {
    let sandbox = Sandbox::new();
    sandbox.task("A", "status: dormant\n");
    sandbox.write("Cargo.toml", "[package]\nname = 'x'\n");
    sandbox.ok(&["init"]);
    let written = sandbox.read("swarmdeck.toml");
    assert!(written.contains("1 task from kenaz") && written.contains("# test = [\"cargo\", \"test\""), "{written}");
    assert!(sandbox.refused(&["init"]).contains("already exists"));

    let setting = |line: &&str| line.starts_with('[') || line.contains(" = ");
    let turned_on: Vec<_> =
        written.lines().map(|line| line.strip_prefix("# ").filter(setting).unwrap_or(line)).collect();
    sandbox.write("swarmdeck.toml", turned_on.join("\n"));
    assert_eq!(sandbox.status_of("A")["state"], "shelved");
}

#[test]
fn several_projects_share_one_board_and_an_id_finds_its_own() {
    let (here, there) = (Sandbox::new(), Sandbox::new());
    here.task("A", "status: pending\n");
    there.task("B", "status: failed\n");
    here.configure(&format!("projects = [{:?}]\n", there.root));
    assert_eq!(here.json(&["status"])["tasks"].as_array().unwrap().len(), 2);
    here.ok(&["resume", "B"]);
    assert_eq!(there.status_of("B")["state"], "queued");
    assert_eq!(here.json(&["-C", ".", "status"])["tasks"].as_array().unwrap().len(), 1);
}

#[test]
fn doctor_places_an_unknown_theme_or_keymap_where_it_was_named() {
    let sandbox = Sandbox::new();
    sandbox.configure("mouse = false\ntheme = 'mine'\nkeymap = 'emcas'\n");
    sandbox.write(sandbox.home.join(".config/swarmdeck/themes/mine.toml"), "\nacent = 'red'\n");
    let doctor = sandbox.run(&["doctor"]);
    assert_eq!(doctor.code, 1);
    assert!(doctor.out.contains("config.toml:3: there is no keymap called `emcas`; the nearest is `emacs`"));
    assert!(doctor.out.contains("mine.toml:2: "), "{doctor:?}");
    sandbox.write("swarmdeck.toml", "# Ours\ntheme = 'drak'\n");
    assert!(sandbox.run(&["doctor"]).out.contains("swarmdeck.toml:2: there is no theme called `drak`"));
}
