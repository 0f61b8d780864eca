use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use fitout_core::redact::{MASK, Redactor};
use fitout_core::sops::Encrypted;
use fitout_core::values_from::{ValuePath, ValuesFrom};
use serde_json::{Map, Value, json};

fn knowing(secrets: &[&str]) -> Redactor {
    let mut redactor = Redactor::default();
    secrets.iter().for_each(|secret| redactor.learn(secret));
    redactor
}

fn masked(secrets: &[&str], text: &str) -> String {
    let mut text = text.to_owned();
    knowing(secrets).mask(&mut text);
    text.replace(MASK, "#")
}

#[test]
fn a_secret_is_masked_in_the_forms_that_templates_give_it() {
    for (secret, text, expected) in [
        ("pässwörd", "é:xpässwördx", "é:x#x"),
        ("a\"b<c d", r#"a"b<c d a\"b<c d a\"b\u003cc d a%22b%3Cc+d"#, "# # # #"),
        ("first line\nsecond line\n", "key: |\n    first line\n    second line", "key: |\n    #\n    #"),
        ("12345678", "pin 1.2345678e+07", "pin #"),
        ("4711", "pin=4711, port 47110", "pin=#, port 47110"),
        ("web", "web is \"web\"", "web is #"),
        ("web", "web", "#"),
        ("true", "true", "true"),
    ] {
        assert_eq!(masked(&[secret], text), expected);
    }
    assert_eq!(masked(&["abcdef", "defghi", "abcdefg"], "<abcdefghi abcdef>"), "<# #>");
}

#[test]
fn a_secret_is_masked_within_base64_at_any_offset() {
    for front in ["", "a", "ab", "user:"] {
        let text = masked(&["correct-horse"], &STANDARD.encode(format!("{front}correct-horse@db")));
        assert!(text.contains('#') && text.len() <= 14, "{text}");
    }
}

#[test]
fn numbers_and_keys_are_masked_within_values() {
    let mut value = json!({"pin": 4711, "port": 47110, "on": true, "correct-horse": ["web", "a web"]});
    knowing(&["4711", "correct-horse", "web"]).mask_value(&mut value);
    assert_eq!(value, json!({"pin": MASK, "port": 47110, "on": true, MASK: [MASK, "a web"]}));
}

#[test]
fn only_what_sops_encrypted_is_secret() {
    let sealed = "ENC[AES256_GCM,data:x]";
    let text = json!({
        "kind": sealed, "metadata": {"name": sealed}, "open": "shown", "list": [sealed, sealed, sealed, sealed],
        "sops": {"mac": sealed},
    });
    let file = Encrypted::recognise("f", text.to_string().as_bytes()).unwrap();
    let plain = "{kind: Secret, metadata: {name: db}, open: shown, list: [pw, 4711, 3, true]}";
    assert_eq!(Vec::from_iter(file.secrets(plain.as_bytes())), ["4711", "pw"]);
    assert!(
        Encrypted::recognise("f", format!("{{sops: {{enabled: true}}, example: '{sealed}'}}").as_bytes()).is_none()
    );
}

fn set(kind: &str, path: &str, text: &str, mut values: Map<String, Value>) -> Value {
    let from = json!({"kind": kind, "name": "a", "key": "k", "targetPath": path});
    let from: ValuesFrom = serde_json::from_value(from).unwrap();
    let stored = if kind == "Secret" { STANDARD.encode(text) } else { text.to_owned() };
    from.read(&from.id("home"), &json!({"data": {"k": stored}})).unwrap().unwrap().add_to(&mut values);
    values.into()
}

#[test]
fn a_target_path_reaches_into_maps_and_lists() {
    let before = json!({"a": {"list": [{"x": 1}], "text": "t"}}).as_object().unwrap().clone();
    for (path, after) in [
        ("a.list[0].y", json!({"list": [{"x": 1, "y": "v"}], "text": "t"})),
        ("a.list[2][0]", json!({"list": [{"x": 1}, null, ["v"]], "text": "t"})),
        ("a.text.b\\.c", json!({"list": [{"x": 1}], "text": {"b.c": "v"}})),
    ] {
        assert_eq!(set("Secret", path, "v", before.clone())["a"], after);
    }
    for path in ["", ".a", "a.", "[0]", "a[", "a[x]", "a[0]b", "a[70000]", "a\\", &"a.".repeat(200)[..399]] {
        assert!(path.parse::<ValuePath>().is_err(), "{path}");
    }
}

#[test]
fn only_a_config_map_gives_booleans_and_small_numbers() {
    for (kind, text, expected) in [
        ("ConfigMap", "false", json!(false)),
        ("ConfigMap", "3", json!(3)),
        ("ConfigMap", "\"3\"", json!("3")),
        ("ConfigMap", "007", json!("007")),
        ("ConfigMap", "1.10", json!("1.10")),
        ("ConfigMap", "123456789012", json!("123456789012")),
        ("Secret", "3", json!("3")),
        ("Secret", "a,b={c}\n", json!("a,b={c}\n")),
    ] {
        assert_eq!(set(kind, "a", text, Map::new())["a"], expected);
    }
}
