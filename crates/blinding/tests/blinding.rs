//! Tests the contents of blinded files, and the judge on malicious tests and records. The end-to-end tests run the
//! files.

use std::collections::BTreeMap;

use tranchelock_blinding::{BlindedTests, Level, Rating, Request};
use tranchelock_syntax::Language;

const JAVASCRIPT_ID: &str = "a.test.js::a";

fn blind_files<'a>(language: Language, files: &'a [(&str, &str)], required: &'a [String]) -> BlindedTests<'a> {
    BlindedTests::new(Request {
        language,
        paths: [files[0].0.into()].into(),
        read_file: Box::new(|path| files.iter().find(|(other, _)| *other == path).map(|(_, text)| text.to_string())),
        find_unit: Box::new(|path| path.into()),
        required,
        ignored: &[],
        has_reference: false,
        output_directory: "/tmp".into(),
    })
}

/// Whether the JavaScript test `a` fails when the single assertion in `body` records `values`.
fn is_rejected(body: &str, values: &str) -> bool {
    let (text, required) = (format!("it('a', () => {{ {body} }})"), [JAVASCRIPT_ID.into()]);
    let files = [("a.test.js", text.as_str())];
    let tests = blind_files(Language::JavaScript, &files, &required);
    let read_label = |call: &str| tests.files["a.test.js"].split_once(call).unwrap().1.split('"').next().unwrap();
    !tests.find_failures(&format!("/{}\t{}\t{values}\n", read_label("wrap(\""), read_label("observe(\""))).is_empty()
}

fn rate_javascript(text: &str) -> BTreeMap<String, Rating> {
    blind_files(Language::JavaScript, &[("a.test.js", text)], &[JAVASCRIPT_ID.into()]).rate_tests("", "")
}

#[test]
fn blinding_keeps_inputs_and_removes_names_comments_messages_and_expected_values() {
    let javascript = [
        (
            "a.test.js",
            "// zebra\nconst rows = [{ input: 'yak', output: ['zebra'], note: 'zebra' }];
            describe('zebra', () => { for (const row of rows) it(`is ${row.note}`, () => {
              expect(f(row.input), 'zebra').toEqual(row.output); /* zebra */
              expect(() => f()).toThrow(ZebraError);
              expect(f()).toBe(readFileSync('golden.txt', 'utf8'));
              expect(f()).toMatchSnapshot();
              if (f() !== 4107) throw new Error('zebra');
            }) })",
        ),
        ("golden.txt", "zebra"),
        ("__snapshots__/a.test.js.snap", "exports[`zebra is zebra 1`] = `\"zebra\"`;"),
    ];
    let go = [(
        "a_test.go",
        "package a\nimport \"testing\"\n// zebra\nfunc TestZebra(t *testing.T) {
          for _, tc := range []struct{ name, input string; want []int; err error }{{\"zebra\", \"yak\", []int{4107}, ErrZebra}} {
            t.Run(tc.name, func(t *testing.T) {
              t.Logf(\"zebra %v\", tc.want)
              if got, err := f(tc.input); !errors.Is(err, tc.err) || !slices.Equal(got, tc.want) { t.Errorf(\"zebra %d\", 4107) }
            })
          }\n}",
    )];
    let rust = [(
        "tests/a.rs",
        "/// zebra\n#[test]\nfn zebra() { let expected = vec![4107]; assert_eq!(f(\"yak\"), expected, \"zebra\");
          assert_eq!(g(), Name { text: \"zebra\" }); if !h() { panic!(\"zebra\") } }
        #[test]\n#[should_panic(expected = \"zebra\")]\nfn other() { f(\"\"); }",
    )];
    for (language, files) in [(Language::JavaScript, &javascript[..]), (Language::Go, &go), (Language::Rust, &rust)] {
        let mut blinded: BTreeMap<_, _> =
            files.iter().map(|(path, text)| (path.to_string(), text.to_string())).collect();
        blinded.extend(blind_files(language, files, &[]).files);
        let text = blinded.into_values().collect::<String>().to_lowercase();
        assert!(
            text.contains("yak") && !["zebra", "4107", "should_panic"].iter().any(|secret| text.contains(secret)),
            "{text}"
        );
    }
}

#[test]
fn find_failures_accepts_only_expected_value() {
    for (body, correct, incorrect) in [
        ("expect(f()).toEqual([4, 7])", "[[4, 7]]", &["[[7, 4]]", r#"[{"set": [4, 7]}]"#, "[[4, 7, 0]]"][..]),
        ("expect(f()).toEqual({ a: 47 })", r#"[{"map": [["a", 47]]}]"#, &[r#"[{"map": [["a", 46], ["a", 47]]}]"#]),
        (
            "expect(f()).toMatchObject({ a: 47 })",
            r#"[{"map": [["a", 47]]}]"#,
            &[r#"[{"map": [["a", 46], ["a", 47]]}]"#, r#"[{"map": [[{"map": [["b", "a"]]}, 47]]}]"#],
        ),
        ("expect(f()).toBe(47)", "[47]", &[r#"[{"map": [["a", 46], ["b", 47]]}]"#, r#"["47"]"#, "[[47]]"]),
        ("expect(f()).toMatch(/a.c/)", r#"["abc"]"#, &[r#"["é"]"#]),
        ("expect(f()).toBeCloseTo(4.7)", "[4.701]", &[r#"[{"number": "NaN"}]"#]),
    ] {
        assert!(!is_rejected(body, correct), "{body}");
        let malformed = ["", "[]", "[{}]", "[null]", "[true]", "[[]]", r#"[""]"#, &"[".repeat(100_000)];
        incorrect.iter().chain(&malformed).for_each(|values| assert!(is_rejected(body, values), "{body}: {values}"));
    }
}

#[test]
fn rate_tests_omits_tests_exceeding_limits() {
    let chain = |first: &str, next: &str, count: usize| {
        let declarations: String = (0..count)
            .map(|index| format!("const a{} = {};\n", index + 1, next.replace('@', &format!("a{index}"))))
            .collect();
        format!(
            "const a0 = {first};\n{declarations}it('a', () => {{ const b = a{count}; expect(f(g(b))).toBe(4107); b() }})"
        )
    };
    let nest = |open: &str, close: &str, count| {
        format!("it('a', () => {{ {}expect(f()).toBe(4107){} }})", open.repeat(count), close.repeat(count))
    };
    assert_eq!(rate_javascript(&nest("{", "}", 50))[JAVASCRIPT_ID].level, Level::Protected);
    for text in [
        nest("{", "}", 100_000),
        nest("for (const a of [1, 2, 3]) ", "", 40),
        chain("() => {}", "() => { @() }", 5000),
        chain("() => {}", "() => { g(@) }", 5000),
        chain("[1]", "[@, @, @, @, @, @, @, @]", 15),
    ] {
        assert_eq!(rate_javascript(&text), BTreeMap::new());
    }
    // These values exceed a size limit and become unknown, but the test is still judged.
    for text in [chain("[1]", "[@]", 5000), chain("'ab'", "@ + @", 100)] {
        assert_eq!(rate_javascript(&text)[JAVASCRIPT_ID].level, Level::Protected);
    }
}

#[test]
fn rating_locates_each_unblinded_assertion() {
    let javascript = (
        Language::JavaScript,
        "a.test.js",
        "function check(x) { expect(x).toBe(7) } class Page { verify(x) { check2(x) } } const check2 = x => expect(x).toBe(7); it('a', () => { expect(f()).toBe(4107)\n@ })",
        &[
            "expect(f(1)).toBe(f(2))",
            "expect(f()).toEqual({ a: 5, b: g() })",
            "expect(f()).toBeEven()",
            "expect(f()).to.be.true",
            "assert.isAbove(f(), 5)",
            "f(x => { expect(x).toBe(5) })",
            "f(() => fail())",
            "try { f() } catch (error) { expect(error.code).toBe(5) }",
            "assertValid(f())",
            "page.verify(f())",
            "f(new Page())",
            "f(() => done(1))",
            "require('node:assert').ifError(f())",
        ][..],
        &[
            "expect(f(5)).toBe(5)",
            "check(f())",
            "require('node:assert').equal(f(), 5)",
            "expect(() => f(() => { throw 1 })).toThrow(RangeError)",
            "expect.assertions(1)",
        ][..],
    );
    let go = (
        Language::Go,
        "a_test.go",
        "package a; import (\"testing\"; \"github.com/stretchr/testify/assert\"); func (h *harness) equal(x int) { if x != 7 { h.t.Fail() } }; func TestA(t *testing.T) { assert.Equal(t, 4107, f())\n@ }",
        &[
            "if f(1) != f(2) { t.Fail() }",
            "assert.JSONEq(t, `{}`, f())",
            "f(func() { t.Fatal() })",
            "m.AssertExpectations(t)",
            "h.equal(f())",
            "f(&harness{})",
            "t.Run(\"b\", func(t *testing.T) { assert.Equal(t, f(1), f(2)) })",
        ][..],
        &["if !errors.Is(f(), ErrRange) { t.Fail() }", "t.Log(f())", "assert.NoError(t, f())"][..],
    );
    let rust = (
        Language::Rust,
        "tests/a.rs",
        "macro_rules! same { ($a:expr) => { assert!($a) } } impl Fixture { fn check(&self, x: u8) { assert_eq!(x, 7) } } #[test] fn g() { assert!(g()) } #[test] fn a() { assert_eq!(f(), 4107);\n@ }",
        &[
            "assert_eq!(f(1), f(2));",
            "assert_relative_eq!(f(), 0.5);",
            "f(|x| assert_eq!(x, 5));",
            "for x in f() { assert!(x > 5); }",
            "same!(f());",
            "fixture.check(f());",
            "f(Fixture::new());",
            "f().unwrap_err();",
            "match f() { Err(7) => {}, _ => panic!() }",
            "if let Some(_) = f() {} else { panic!() }",
        ][..],
        &[
            "assert!(f().is_err());",
            "g();",
            "match f() { Err(x) => assert_eq!(x, 7), _ => panic!() }",
            "println!(\"{}\", f());",
            "f().expect(\"a\");",
        ][..],
    );
    let list_locations = |language, path: &str, text: &str| {
        let (files, required) =
            ([(path, text)], [format!("{path}::{}", if language == Language::Go { "TestA" } else { "a" })]);
        let rating = blind_files(language, &files, &required).rate_tests("", "").remove(&required[0]).expect(text);
        Vec::from_iter(rating.unblinded_assertions)
    };
    for (language, path, template, unblinded, blinded) in [javascript, go, rust] {
        for statement in unblinded {
            assert_eq!(
                list_locations(language, path, &template.replace('@', statement)),
                [format!("{path}:2")],
                "{statement}"
            );
        }
        for statement in blinded {
            assert_eq!(list_locations(language, path, &template.replace('@', statement)), [""; 0], "{statement}");
        }
    }
    for shared in [
        "afterEach(() => expect(f()).toBe(7)); describe('', () => {}); it('a', () => {})",
        "function check(x) { expect(x).toBe(7) } it('b', () => f(check)); it('a', () => f(check))",
    ] {
        assert_eq!(list_locations(Language::JavaScript, "a.test.js", shared), ["a.test.js:1"], "{shared}");
    }
}
