use fitout_core::schema::{Fault, Flaw, Origin, Path, Schema, Step, trace};
use serde_json::{Map, Value, json};

const DRAFTS: [&str; 5] = [
    "http://json-schema.org/draft-04/schema#",
    "http://json-schema.org/draft-06/schema#",
    "https://json-schema.org/draft-07/schema#",
    "https://json-schema.org/draft/2019-09/schema",
    "https://json-schema.org/draft/2020-12/schema",
];

/// `path problem (hint)` of each violation.
fn found(schema: &Schema, values: Value) -> Vec<String> {
    let violations = schema.check(&values).unwrap().into_iter();
    violations
        .map(|it| format!("{} {}{}", it.path, it.problem, it.hint.map_or(String::new(), |it| format!(" ({it})"))))
        .collect()
}

fn flaw(schema: &Value, values: Value) -> String {
    let Flaw { path, problem } = Schema::of_entry(schema).and_then(|it| it.check(&values)).unwrap_err();
    format!("{path}: {problem}")
}

/// `count` definitions, each made by `link` from a reference to the next.
fn chain(count: usize, link: impl Fn(Value) -> Value) -> Value {
    let next = |at: usize| json!({"$ref": format!("#/$defs/d{at}")});
    let mut definitions: Map<_, _> = (0..count).map(|at| (format!("d{at}"), link(next(at + 1)))).collect();
    definitions.insert(format!("d{count}"), json!({"required": ["absent"]}));
    json!({"$ref": "#/$defs/d0", "$defs": definitions})
}

#[test]
fn every_draft_lists_every_violation_behind_a_root_reference() {
    for (draft, definitions) in DRAFTS.into_iter().flat_map(|draft| [(draft, "definitions"), (draft, "$defs")]) {
        let schema = json!({"$schema": draft, "$ref": format!("#/{definitions}/Addon"), definitions: {
            "Addon": {"type": "object", "additionalProperties": false, "required": ["region"], "properties": {
                "region": {"type": "string"},
                "replicaCount": {"type": "integer", "minimum": 1},
                "ports": {"type": "array", "items": {"$ref": format!("#/{definitions}/Port")}},
                "none": {"additionalProperties": false},
            }},
            "Port": {"properties": {"a.b/0": {"enum": ["TCP", "UDP"]}}},
        }});
        let values = json!({"replicaCont": 1, "replicaCount": 0, "ports": [{}, {"a.b/0": "s3cret"}], "none": {"x": 1}});
        let expected = [
            "none.x is not a known key (remove it)",
            r#"ports[1].a\.b/0 must be one of "TCP", "UDP""#,
            "region is required",
            "replicaCont is not a known key (did you mean `replicaCount`?)",
            "replicaCount must be at least 1",
        ];
        for schema in [Schema::of_entry(&schema).unwrap(), Schema::of_chart(schema).unwrap()] {
            assert_eq!(found(&schema, values.clone()), expected, "{draft}");
            assert_eq!(found(&schema, json!({"region": "here"})), [""; 0]);
        }
    }
}

#[test]
fn a_format_counts_up_to_draft_7() {
    for (draft, count) in DRAFTS.into_iter().zip([1, 1, 1, 0, 0]) {
        let schema = Schema::of_chart(json!({"$schema": draft, "properties": {"a": {"format": "ipv4"}}})).unwrap();
        assert_eq!(found(&schema, json!({"a": "host"})).len(), count, "{draft}");
    }
}

#[test]
fn alternatives_come_down_to_those_of_the_values_type_and_quote_no_value() {
    let map = |key: &str| json!({"type": "object", "required": [key]});
    for (rule, value, expected) in [
        (
            json!({"anyOf": [{"type": "string"}, {"type": "null"}]}),
            json!(7654),
            "a must be a string or null, but is a number (put it in quotes)",
        ),
        (json!({"oneOf": [{"type": "string"}, map("b")]}), json!({"c": "s3cret"}), "a.b is required"),
        (
            json!({"anyOf": [map("b"), map("c")]}),
            json!({}),
            "a fits none of its allowed forms (either `a.b` is required; or `a.c` is required)",
        ),
        (json!({"not": {"type": "string"}}), json!("s3cret"), "a has a form that is ruled out"),
        (json!({"pattern": "^\\d+$"}), json!("s3cret"), "a must match `^\\d+$`"),
        (
            json!({"propertyNames": {"maxLength": 1}}),
            json!({"bc": "s3cret"}),
            "a.bc has a name that must have at most 1 character",
        ),
        (
            json!({"allOf": [{"properties": {"name": {}}}], "unevaluatedProperties": false}),
            json!({"nmae": 1}),
            "a.nmae is not a known key (did you mean `name`?)",
        ),
    ] {
        assert_eq!(
            found(&Schema::of_chart(json!({"properties": {"a": rule}})).unwrap(), json!({"a": value})),
            [expected]
        );
    }
    let conditional = json!({"if": {"required": ["b"]}, "else": {"properties": {"a": {"const": 1}}}});
    let violations = Schema::of_entry(&conditional).unwrap().check(&json!({"a": 2})).unwrap();
    assert_eq!(violations.first().unwrap().fault, Fault::Combination);
}

#[test]
fn a_charts_patterns_are_gos() {
    for draft in DRAFTS {
        for (pattern, matching, other) in [
            (r"^{{.*}}$", "{{ a }}", "a"),
            (r"^[\w-.]{2}$", "-.", "éé"),
            (r"(?i)^abc\z", "ABC", "abcd"),
            (r"^[[:alpha:]&&[]+\<$", "a&[<", "a"),
            (r"^\Qa.b\E\p{Greek}$", "a.bλ", "axbλ"),
        ] {
            let rules = json!({"$schema": draft, "properties": {"a": {"pattern": pattern}}, "patternProperties": {pattern: {"type": "null"}}});
            let schema = Schema::of_chart(rules).unwrap_or_else(|flaw| panic!("{draft} {flaw:?}"));
            assert_eq!(found(&schema, json!({"a": matching, other: null})), [""; 0], "{pattern}");
            assert_eq!(found(&schema, json!({"a": other, matching: 1})).len(), 2, "{pattern}");
        }
    }
}

#[test]
fn a_charts_schema_is_held_against_its_draft() {
    for (rule, keyword) in [(json!({"pattern": "(?=a)"}), "pattern"), (json!({"minLength": -1}), "minLength")] {
        let flaw = Schema::of_chart(json!({"$schema": DRAFTS[2], "items": rule})).err().unwrap();
        assert_eq!(flaw.path.to_string(), format!("items.{keyword}"));
    }
}

#[test]
fn another_document_is_an_error_in_an_entry_and_unchecked_in_a_chart() {
    for reference in ["other.json", "file:///absent.json#/a", "https://127.0.0.1:1/a.json#/$defs/b", "urn:a:b"] {
        let outside = json!({"$ref": reference});
        for draft in DRAFTS {
            let schema = json!({"$schema": draft, "properties": {
                "a": outside, "b": {"not": outside}, "c": {"oneOf": [outside, {"type": "integer"}]}, "d": {"type": "string"},
            }});
            assert!(flaw(&schema, json!({})).starts_with("properties.a.$ref: it refers to another file or a URL"));
            let violations = found(&Schema::of_chart(schema).unwrap(), json!({"a": 1, "b": 1, "c": 1, "d": []}));
            assert_eq!(violations, ["d must be a string, but is a list"], "{reference} {draft}");
        }
        assert!(flaw(&json!({"$defs": {"unused": outside}}), json!({})).starts_with("$defs.unused.$ref"));
    }
    let by_id = json!({"$id": "https://example.com/top", "properties": {"a": {"$ref": "inner#name"}}, "$defs": {
        "inner": {"$id": "inner", "$defs": {"name": {"$anchor": "name", "type": "string"}}},
    }});
    assert_eq!(found(&Schema::of_entry(&by_id).unwrap(), json!({"a": []})).len(), 1);
}

#[test]
fn a_malformed_schema_names_its_place() {
    for (schema, expected) in [
        (json!({"properties": {"a": {"type": "strng"}}}), "properties.a.type: \"strng\" is not"),
        (json!({"properties": {"a": {"pattern": "("}}}), "properties.a.pattern: "),
        (json!({"allOf": [{"required": "a"}]}), "allOf[0].required: "),
        (json!({"items": {"$ref": "#/$defs/absent"}}), "items.$ref: `#/$defs/absent` leads nowhere"),
        (json!({"$schema": "http://json-schema.org/draft-03/schema#"}), "$schema: it names none"),
    ] {
        let flaw = flaw(&schema, json!({}));
        assert!(flaw.starts_with(expected), "{flaw}");
    }
}

#[test]
fn endless_and_explosive_schemas_are_refused_and_recursive_ones_are_not() {
    let nested = (0..127).fold(json!(1), |inner, _| json!({"a": inner}));
    let twice = |keyword: &'static str| move |next: Value| json!({keyword: [next, next]});
    for (schema, expected) in [
        (json!({"$ref": "#"}), "refers to itself"),
        (json!({"anyOf": [{"type": "null"}, {"not": {"$ref": "#"}}]}), "refers to itself"),
        (json!({"$dynamicAnchor": "a", "allOf": [{"$dynamicRef": "#a"}]}), "refers to itself"),
        (chain(60, twice("allOf")), "multiply"),
        (chain(60, twice("anyOf")), "multiply"),
        (chain(5000, |next| next), "nest more than"),
        (json!({"additionalProperties": twice("oneOf")(json!({"$ref": "#"}))}), "multiply"),
    ] {
        let flaw = flaw(&schema, nested.clone());
        assert!(flaw.contains(expected), "{flaw}");
    }
    assert_eq!(found(&Schema::of_entry(&chain(250, |next| json!({"anyOf": [next]}))).unwrap(), json!({})).len(), 1);
    let tree = json!({"anyOf": [{"type": "string"}, {"type": "object", "additionalProperties": {"$ref": "#"}}]});
    assert_eq!(found(&Schema::of_entry(&tree).unwrap(), nested).len(), 1);
}

#[test]
fn a_value_is_traced_to_the_last_layer_that_set_it() {
    let layers = [
        json!({"a": {"b": 1, "c": 1}, "list": [{"x": 1}], "users": ["one", "two"], "global": {"g": 1}}),
        json!({"a": {"b": 2}, "list": [{"y": 2}], "sub": {"global": {"g": 2, "h": 2}}}),
        json!({"users": [null, "single"]}),
    ];
    let origin = |(at, values)| Origin { values: Value::as_object(values).unwrap(), is_single: at == 2 };
    let layers: Vec<_> = layers.iter().enumerate().map(origin).collect();
    let traced = |path: &str| {
        let path: Path =
            path.split('.').map(|it| it.parse().map_or_else(|_| Step::Key(it.into()), Step::Index)).collect();
        trace(&layers, &path).map(|it| format!("{} {}", it.layer, it.path)).unwrap_or_default()
    };
    let paths = ["a.b", "a.c", "a.d", "list.0.x", "users.0", "users.1", "sub.global.g", "sub.global.h", "other"];
    let expected =
        ["1 a.b", "0 a.c", "1 a", "1 list[0]", "0 users[0]", "2 users[1]", "0 global.g", "1 sub.global.h", ""];
    assert_eq!(paths.map(traced), expected);
}
