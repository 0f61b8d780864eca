use fitout_core::diagnostic::Diagnostic;
use fitout_core::{limits, values, yaml};
use serde_json::{Value, json};

use crate::assert_problem;

fn all(bytes: impl AsRef<[u8]>) -> Result<Vec<Value>, Diagnostic> {
    yaml::read("f", bytes.as_ref()).map(|document| Ok(document?.value)).collect()
}

fn one(text: &str) -> Value {
    let [value] = all(text).unwrap().try_into().unwrap();
    value
}

#[test]
fn pitfall_33_yes_and_no_are_booleans_unless_quoted() {
    assert_eq!(one("[no, On, y, OFF, 'no', yEs]"), json!([false, true, true, false, "no", "yEs"]));
    for word in ["y", "N", "yes", "nO", "on", "OFF", "True", "null", "~", "1_000", "0x1f", "1e3", "12:30", "<<", "="] {
        assert_eq!(yaml::to_string(&json!({word: word})), format!("\"{word}\": \"{word}\"\n"));
    }
}

#[test]
fn pitfall_34_file_modes_are_octal() {
    assert_eq!(one("[0744, 0o744, '0744', -0644, 089]"), json!([484, 484, "0744", -420, 89]));
}

#[test]
fn pitfall_35_merge_keys_are_resolved() {
    let list =
        one("- &v {name: v1, schema: {a: 1}, served: true}\n- {<<: *v, name: v2, schema: {b: 2}}\n- !!merge <<: *v");
    assert_eq!(list[1], json!({"name": "v2", "schema": {"b": 2}, "served": true}));
    assert_eq!(list[2], list[0]);
    assert_eq!(one("{a: 0, <<: [{a: 1, b: 1}, {a: 2, b: 2, c: 2}], c: 3}"), json!({"a": 1, "b": 1, "c": 3}));
    assert_eq!(one("'<<': {a: 1}"), json!({"<<": {"a": 1}}));
}

#[test]
fn pitfall_36_integers_stay_exact() {
    let text = "big: 9007199254740993\nlimit: 1000000\n";
    let mut merged = values::read("f", b"limit: 1").unwrap();
    values::merge(&mut merged, values::read("f", text.as_bytes()).unwrap());
    merged.sort_keys();
    assert_eq!(yaml::to_string(&merged.into()), text);
}

#[test]
fn pitfall_37_a_bare_equals_sign_is_a_string() {
    assert_eq!(one("- '!='\n- =\n- =~\n- '!~'"), json!(["!=", "=", "=~", "!~"]));
}

/// The answers are those of `kubectl patch --local`.
#[test]
fn scalars_keys_and_tags_agree_with_kubectl() {
    for (text, value) in [
        (
            "[0x1F, -0X1f, 0b11, 1_000, +1, 1e3, 1.0, 1., -.5, .5_0]",
            json!([31, -31, 3, 1000, 1, 1000, 1, 1, -0.5, 0.5]),
        ),
        (
            "[_1, 1234e5678, 0x, 12:30, 2001-01-01, ., inf]",
            json!(["_1", "1234e5678", "0x", "12:30", "2001-01-01", ".", "inf"]),
        ),
        ("{on: 1, 010: 2, 1.10: 3, 1e21: 4, 0.00001: 5}", json!({"true": 1, "8": 2, "1.1": 3, "1e+21": 4, "1e-05": 5})),
        (
            "[!!str 1, !!int '1', !!bool 'yes', !x 1, !!binary aGk=, !!set {a}]",
            json!(["1", 1, true, "1", "hi", {"a": null}]),
        ),
        ("a: !!str\nb:\nc: ~", json!({"a": "", "b": null, "c": null})),
        ("a: 1\na: 2", json!({"a": 2})),
        ("a: |\n  no line end", json!({"a": "no line end\n"})),
        ("a:\n  b: [1,\n2]", json!({"a": {"b": [1, 2]}})),
    ] {
        assert_eq!(one(text), value, "{text}");
    }
}

#[test]
fn json_objects_need_no_separator() {
    let text = "{\"a\":\"\\ud83d\\ude00\\/\"} {\"b\":1.0}\n{\n\t\"c\": []\n}\n---\nd: 1";
    assert_eq!(all(text).unwrap(), [json!({"a": "😀/"}), json!({"b": 1}), json!({"c": []}), json!({"d": 1})]);
    let places: Vec<_> = yaml::read("f", text.as_bytes()).map(|document| document.unwrap().place.to_string()).collect();
    assert_eq!(places, ["f:1:1", "f:1:24", "f:2:1", "f:6:1"]);
}

#[test]
fn errors_have_a_place_and_a_hint_and_quote_nothing() {
    for (text, place, message, hint) in [
        (&b"a: 1\n---\nb: hunter2: c"[..], "3:11", "invalid YAML", "quotes"),
        (b"a:\n\t- hunter2", "2:2", "invalid YAML", "spaces"),
        (b"a: 1\nb: 'hunter2", "2:4", "unclosed quote", "close the quote"),
        (b"a: [hunter2\nb: 1", "2:2", "invalid YAML", "just above"),
        (b"a: 'hunter2'#c", "1:13", "comments must be separated", "space before"),
        (b"a: \"hunter2\\d\"", "1:4", "escape", "single quotes"),
        (b"a:\xc2\xa0hunter2\nb: 1", "2:2", "invalid YAML", "no-break space"),
        (b"```yaml\na: hunter2", "1:1", "invalid YAML", "Markdown"),
        (b"a: @hunter2", "1:4", "unexpected character", "in quotes"),
        (b"a: >=hunter2", "1:4", "invalid YAML", "in quotes"),
        (b"a: *hunter2", "1:4", "unknown anchor", "`&anchor`"),
        (b"a: &hunter2 [*hunter2]", "1:14", "its own anchor", "itself"),
        (b"a: {{ hunter2 }}", "1:5", "a key cannot be a map", "not a template"),
        (b"a: 1\n~: hunter2", "2:1", "a key cannot be null", "quotes"),
        (b"<<: hunter2", "1:1", "takes a map", "*name"),
        (b"a: !!int hunter2", "1:10", "`!!int`", "remove the tag"),
        (b"a: .inf", "1:4", "infinity", "quotes"),
        (b"a: 1\nb: hunter2\xe9", "2:11", "not valid UTF-8", "save it as UTF-8"),
        (b"a: 1\nb: hunter2\0c: 1", "2:11", "control character", "escape"),
    ] {
        let problem = all(text).unwrap_err();
        assert_problem(&problem, place, message, hint);
        assert!(!problem.to_string().contains("hunter2"), "{problem}");
    }
}

#[test]
fn an_error_hides_no_other_document() {
    let outcomes: Vec<_> = yaml::read("f", b"a: [\n---\nb: 1\n---\nc: '\n").map(|document| document.is_ok()).collect();
    assert_eq!(outcomes, [false, true, false]);
}

#[test]
fn nesting_is_limited_through_aliases_too() {
    let nested = |depth: usize, core: &str| format!("{}{core}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(all(nested(limits::NESTING, "")).is_ok());
    for text in [
        nested(limits::NESTING + 1, ""),
        nested(100_000, ""),
        "- ".repeat(100_000),
        format!("- &a {}\n- {}", nested(100, ""), nested(100, "*a")),
    ] {
        assert_eq!(all(text).unwrap_err().message, "nesting is deeper than the limit of 128");
    }
}

#[test]
fn alias_expansion_and_file_size_are_limited() {
    let doubling: String = (0..40).map(|level| format!("- &a{} [*a{level}, *a{level}]\n", level + 1)).collect();
    let long = format!("- &a {}\n{}", "x".repeat(100_000), "- *a\n".repeat(1000));
    for text in [format!("- &a0 x\n{doubling}"), long] {
        assert!(all(text).unwrap_err().message.starts_with("aliases expand past the limit"));
    }
    assert_eq!(one(&format!("- &a {{b: 1}}\n{}", "- *a\n".repeat(5000)))[5000], json!({"b": 1}));
    assert!(all(vec![0; limits::FILE_BYTES + 1]).unwrap_err().message.contains("limit of 64 MiB"));
}

#[test]
fn writes_plain_block_yaml() {
    let value = json!({"a": [{"b": "x:1", "c": "one\n\n  two\n"}, [1, {}]], "d": {"e": null, "f": []}});
    let text = "a:\n- b: x:1\n  c: |\n    one\n\n      two\n- - 1\n  - {}\nd:\n  e: null\n  f: []\n";
    assert_eq!(yaml::to_string(&value), text);
}

#[test]
fn values_merge_as_in_helm() {
    let merged =
        values::read("f", b"a: {b: 1, c: [1], d: 1}\ne: {f: 1}\n---\n---\na: {c: [2], d: null}\ne: 2").unwrap();
    assert_eq!(Value::from(merged), json!({"a": {"b": 1, "c": [2], "d": null}, "e": 2}));
    assert!(values::read("f", b"# nothing yet\n").unwrap().is_empty());
    assert_problem(&values::read("f", b"\na:1").unwrap_err(), "2:1", "must be a map", "space after the colon");
}
