//! Level 3 with real Playwright, which is installed from the npm registry, and the Chromium on `PATH`.

use super::service::SERVER;
use super::*;

#[test]
#[ignore = "installs Playwright and needs Chromium"]
fn a_failing_spec_leaves_a_screenshot_that_the_viewer_shows() {
    let sandbox = project("scope_paths: [e2e]\nendpoints: [/orders]\n");
    sandbox.write("package.json", r#"{"scripts": {"test": "true", "start": "node server.js"}}"#);
    let install = finish(Command::new("npm").args(["install", "-D", "@playwright/test"]).current_dir(&sandbox.root));
    assert_eq!(install.code, 0, "{install:?}");
    sandbox.allow(&["node", "npm"]);
    sandbox.write(sandbox.home.join(".npmrc"), "offline=true\nupdate-notifier=false\n");
    sandbox.write("server.js", SERVER);
    let spec = |total: &str| {
        let check = format!("await page.goto('/'); expect(await page.textContent('h1')).toBe('Total {total}');");
        format!(
            "import {{ test, expect }} from '@playwright/test';\ntest('total', async ({{ page }}) => {{ {check} }});"
        )
    };
    sandbox.write("e2e/pay (new).spec.ts", spec("11"));
    sandbox.write("elsewhere/cart.spec.ts", spec("out of scope"));
    assert_eq!(
        sandbox.verified("PARTIAL: PASS PASS SKIP").reason(),
        "level 3 was skipped: Playwright's browser is not installed"
    );

    // Debian's launcher is a shell script, which needs the usual programs.
    let chromium = which::which("chromium").expect("this test needs chromium");
    sandbox.script("browser", &format!("PATH=/usr/bin:/bin exec '{}' \"$@\"", chromium.display()));
    let settings = format!("{{ use: {{ launchOptions: {{ executablePath: {:?} }} }} }}", sandbox.bin.join("browser"));
    for (file, export) in [("mjs", "export default"), ("js", "module.exports ="), ("ts", "export default")] {
        sandbox.write(format!("playwright.config.{file}"), format!("{export} {settings};"));
        sandbox.verified("PASS: PASS PASS PASS");
    }

    for name in ["e2e/plain.spec.js", "e2e/unit-like.test.ts"] {
        sandbox.write("e2e/fixtures.js", "module.exports = require('@playwright/test');");
        sandbox.write(name, spec("12").replace("@playwright/test", "./fixtures"));
        assert!(sandbox.verified("FAIL: PASS PASS FAIL").reason().contains(name));
        sandbox.write(name, "this is no code");
        assert!(sandbox.verified("FAIL: PASS PASS FAIL").reason().contains("SyntaxError"));
        fs::remove_file(sandbox.path(name)).unwrap();
    }
    sandbox.write("elsewhere/cart.spec.ts", "this is no code");
    sandbox.verified("PASS: PASS PASS PASS");

    sandbox.write("e2e/pay (new).spec.ts", spec("12"));
    let verdict = sandbox.verified("FAIL: PASS PASS FAIL");
    assert!(verdict.reason().ends_with("e2e/pay (new).spec.ts:2:1 › total"), "{}", verdict.reason());
    assert!(!sandbox.still_runs("pid"));
    let litter = fs::read_dir(&sandbox.root).unwrap().flatten().map(|entry| entry.file_name().into_string().unwrap());
    assert_eq!(litter.filter(|name| name.contains("swarmdeck") || name == "test-results").count(), 0);

    let mut terminal = sandbox.terminal(&["view", verdict.path_of(".png")]);
    let page_red = vt100::Color::Rgb(0xcc, 0, 0);
    let shows_page =
        |screen: &vt100::Screen| screen.cell(12, 40).is_some_and(|it| [it.fgcolor(), it.bgcolor()].contains(&page_red));
    terminal.see("1280 × 720").until("the page is drawn", shows_page).quit();
}
