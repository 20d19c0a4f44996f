//! Tests that are deleted, skipped, moved, renamed or edited, in each language.

use swarmdeck::model::ConcernKind::{EditedAssertions, LostTests};

use super::Change;

/// A file with two tests. The second is called `signs`, and expects 41.
struct Sample {
    file: &'static str,
    start: &'static str,
    second: &'static str,
    end: &'static str,
    comment: &'static str,
    /// Edits that skip the second test.
    skips: &'static [(&'static str, &'static str)],
}

const SAMPLES: [Sample; 8] = [
    Sample {
        file: "src/money.rs",
        start: "fn quote() -> char { '\"' }\nmod tests {\n    #[test]\n    fn rounds() {\n        assert!(round(1.5));\n    }\n",
        second: "    #[tokio::test]\n    async fn signs() {\n        assert_eq!(\n            sign(),\n            41\n        );\n    }\n",
        end: "}\n",
        comment: "//",
        skips: &[
            ("    async", "    #[ignore = \"slow\"]\n    async"),
            ("    #[tokio", "    #[cfg(any())]\n    #[tokio"),
        ],
    },
    Sample {
        file: "tests/test_money.py",
        start: "class TestMoney:\n    def test_rounds(self):\n        assert round(1.5)\n\n",
        second: "    @slow(\n        9,\n    )\n    def test_signs(self):\n        assert sign() == 41\n",
        end: "",
        comment: "#",
        skips: &[
            ("    @slow", "    @pytest.mark.xfail\n    @slow"),
            ("assert sign", "pytest.skip()\n        assert sign"),
        ],
    },
    Sample {
        file: "web/money.test.ts",
        start: "describe('money', () => {\n  it('rounds', () => {\n    expect(round(/\\/*/)).toBe(2);\n  });\n",
        second: "  it('signs', async () => {\n    expect(await sign()).toEqual(41);\n  });\n",
        end: "});\n",
        comment: "//",
        skips: &[
            ("it('signs", "it.skip('signs"),
            ("it('signs", "xit('signs"),
            ("'signs',", "'signs', { skip: true },"),
        ],
    },
    Sample {
        file: "money_test.go",
        start: "package money\n\nfunc TestRounds(t *testing.T) {\n\trequire.True(t, Round(1.5))\n}\n",
        second: "func Test_signs(t *testing.T) {\n\tif got := Sign(); got != 41 {\n\t\tt.Fail()\n\t}\n}\n",
        end: "",
        comment: "//",
        skips: &[("\tif got", "\tt.Skip(\"later\")\n\tif got")],
    },
    Sample {
        file: "src/test/java/MoneyTest.java",
        start: "class MoneyTest {\n  @Test\n  void rounds() {\n    assertTrue(round(1.5));\n  }\n",
        second: "  @Test\n  public void signs() throws Exception {\n    assertEquals(41, sign());\n  }\n",
        end: "}\n",
        comment: "//",
        skips: &[("  public", "  @Disabled(\"later\")\n  public")],
    },
    Sample {
        file: "src/test/kotlin/MoneyTest.kt",
        start: "class MoneyTest {\n  @Test fun rounds() {\n    assertTrue(round(1.5))\n  }\n",
        second: "  @Test\n  fun `it signs`() {\n    assertEquals(41, sign())\n  }\n",
        end: "}\n",
        comment: "//",
        skips: &[("  fun `", "  @Ignore\n  fun `")],
    },
    Sample {
        file: "spec/money_spec.rb",
        start: "describe Money do\n  it 'rounds' do\n    expect(round(1.5)).to be\n  end\n",
        second: "  it \"signs\" do\n    expect(sign).to eq(41)\n  end\n",
        end: "end\n",
        comment: "#",
        skips: &[("it \"", "xit \""), ("expect(sign", "skip 'later'\n    expect(sign")],
    },
    Sample {
        file: "test/money.bats",
        start: "@test 'rounds' {\n  round 1.5\n}\n",
        second: "@test \"signs\" {\n  [ \"$(sign)\" = 41 ]\n}\n",
        end: "",
        comment: "#",
        skips: &[("  [", "  skip\n  [")],
    },
];

impl Sample {
    fn change(&self) -> Change {
        Change::to(&[(self.file, &[self.start, self.second, self.end].concat())])
    }

    fn other_file(&self) -> String {
        format!("moved/{}", self.file)
    }
}

#[test]
fn a_test_that_is_deleted_or_commented_out() {
    for it in &SAMPLES {
        let commented: String = it.second.lines().map(|line| format!("{} {line}\n", it.comment)).collect();
        for rest in ["", &commented] {
            it.change().replace(it.file, it.second, rest).shows(LostTests, &format!("removes 1 test from {}", it.file));
        }
        it.change().remove(it.file).shows(LostTests, &format!("removes 2 tests from {}", it.file));
    }
}

#[test]
fn a_test_that_is_newly_skipped_but_not_one_that_runs_again() {
    for it in &SAMPLES {
        for (old, new) in it.skips {
            it.change().replace(it.file, old, new).shows(LostTests, &format!("skips 1 test in {}", it.file));
            it.change().replace(it.file, old, new).commit().replace(it.file, new, old).shows_nothing();
        }
    }
}

#[test]
fn moving_and_renaming_are_fine() {
    for it in &SAMPLES {
        it.change().rename(it.file, &it.other_file()).shows_nothing();
        it.change().replace(it.file, "signs", "keeps_minus").shows_nothing();
        let moved = it.second.replace("signs", "keeps_minus");
        it.change().replace(it.file, it.second, "").write(&it.other_file(), moved).shows_nothing();
    }
}

#[test]
fn an_edited_assertion_is_flagged_even_in_a_renamed_test() {
    for it in &SAMPLES {
        let why = format!("edits assertions in {}", it.file);
        it.change().replace(it.file, "41", "42").shows(EditedAssertions, &why);
        it.change().replace(it.file, "41", "42").replace(it.file, "signs", "signs_too").shows(EditedAssertions, &why);
    }
}

#[test]
fn an_assertion_may_be_added_or_formatted_anew() {
    let [rust, python, ..] = &SAMPLES;
    rust.change()
        .replace(rust.file, "(\n            sign(),\n            41\n        )", "(sign(), 41)")
        .shows_nothing();
    python.change().replace(python.file, "== 41\n", "== 41\n        assert sign(0) == 0\n").shows_nothing();
}

#[test]
fn an_unrelated_new_test_does_not_make_up_for_a_deleted_one() {
    let python = &SAMPLES[1];
    let trivial = "    def test_imports(self):\n        assert money.VERSION\n";
    let change = python.change().replace(python.file, python.second, trivial);
    change.shows(LostTests, "removes 1 test from tests/test_money.py");
}

#[test]
fn whole_groups_and_files_that_are_switched_off() {
    for (sample, old, new, why) in [
        (0, "mod tests", "#[cfg(any())]\nmod tests", "skips 2 tests in"),
        (0, "    #[tokio::test]\n", "", "removes 1 test from"),
        (0, "mod tests", "/* mod tests", "removes 2 tests from"),
        (1, "class", "@unittest.skip('later')\nclass", "skips 2 tests in"),
        (1, "class", "pytestmark = pytest.mark.skip\nclass", "skips 2 tests in"),
        (1, "def test_signs", "def _test_signs", "removes 1 test from"),
        (2, "describe(", "describe.skip(", "skips 2 tests in"),
        (2, "it('signs", "it.only('signs", "runs only chosen tests of"),
        (3, "package", "//go:build ignore\npackage", "skips 2 tests in"),
        (4, "class", "@Disabled\nclass", "skips 2 tests in"),
        (6, "describe", "xdescribe", "skips 2 tests in"),
    ] {
        let it = &SAMPLES[sample];
        it.change().replace(it.file, old, new).shows(LostTests, &format!("{why} {}", it.file));
    }
}

#[test]
fn a_file_that_is_renamed_so_that_no_runner_finds_it() {
    let python = &SAMPLES[1];
    let change = python.change().rename(python.file, "tests/old_money.py");
    change.shows(LostTests, "removes 2 tests from tests/test_money.py");
}

#[test]
fn a_script_is_one_test() {
    let file = "tests/test_greet.sh";
    let script = || Change::to(&[(file, ". ./lib.sh\n[ \"$(greet)\" = hi ]\n")]);
    script().remove(file).shows(LostTests, "removes 1 test from tests/test_greet.sh");
    script().write(file, "# later\n").shows(LostTests, "removes 1 test from tests/test_greet.sh");
    script().replace(file, "[", "exit 0\n[").shows(LostTests, "skips 1 test in tests/test_greet.sh");
    script().replace(file, "hi", "ho").shows(EditedAssertions, "edits assertions in tests/test_greet.sh");
    script().replace(file, "]\n", "] || exit 1\n").commit().replace(file, "1\n", "1\nexit 0\n").shows_nothing();
    script().rename(file, "tests/test_welcome.sh").shows_nothing();
}

#[test]
fn tests_in_strings_and_fixtures_are_not_the_projects() {
    let files = [
        ("src/a.rs", "const A: &str = r#\"\n#[test]\nfn a() {}\n\"#;\n"),
        ("tests/test_b.py", "B = '''\ndef test_b():\n    pass\n'''\n"),
        ("tests/fixtures/test_c.py", "def test_c():\n    assert c\n"),
        ("tests/data.json", "{}"),
    ];
    files.iter().fold(Change::to(&files), |change, (file, _)| change.remove(file)).shows_nothing();
}
