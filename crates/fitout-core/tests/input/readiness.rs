use fitout_core::health::Health;
use fitout_core::limits;
use fitout_core::object::ObjectId;
use fitout_core::readiness::{HealthRule, Readiness};
use serde_json::{Value, json};

fn judge(rule: &str, live: &Value) -> Health {
    rule.parse::<Readiness>().unwrap_or_else(|error| panic!("{rule}: {error}")).judge(live)
}

#[test]
fn rules_see_the_object_as_they_do_in_flux() {
    let live = json!({
        "kind": "Widget", "metadata": {"name": "a", "generation": 2}, "spec": {"size": 3}, "rules": [1.5],
        "status": {"observedGeneration": 2, "ready": 2, "conditions": [{"type": "Ready", "status": "True"}]},
    });
    for rule in [
        "status.conditions.filter(e, e.type == 'Ready').all(e, e.status == 'True')",
        "status.conditions.exists(c, c.status.lowerAscii() == 'true' && c.type.matches('^R'))",
        "status.ready + 1 >= spec.size && metadata.generation == status.observedGeneration",
        "kind == 'Widget' && self.rules[0] > 1 && type(spec.size) == int && size(self.rules) == 1",
        "status.?phase.orValue('none') == 'none' && optional.of(1).hasValue() && !has(data.key)",
        "timestamp('2026-01-01T00:00:00Z') + duration('1h') > timestamp('2026-01-01T00:00:00Z')",
    ] {
        assert_eq!(judge(rule, &live), Health::Ready, "{rule}");
    }
    assert!(matches!(judge("spec.size", &live), Health::Failed(reason) if reason.contains("neither true nor false")));
}

#[test]
fn what_is_missing_stale_or_leaving_is_not_ready_yet() {
    for (rule, live, words) in [
        ("status.phase == 'Up'", json!({}), "no `phase` yet"),
        ("status.phase == 'Up'", json!({"status": {"phase": "Down"}}), "waiting for `status.phase == 'Up'`"),
        ("status.items[0].up", json!({"status": {"items": []}}), "an item is missing"),
        ("status.count > 1", json!({"status": {"count": null}}), "waiting for"),
        ("true", json!({"metadata": {"generation": 2}, "status": {"observedGeneration": 1}}), "not seen the change"),
        ("true", json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}), "being deleted"),
        ("int(data.key) > 1", json!({"data": {"key": "s3cret"}}), "cannot be evaluated"),
        ("spec[data.key]", json!({"data": {"key": "s3cret"}}), "an item is missing"),
    ] {
        let health = judge(rule, &live);
        let is_right = matches!(&health, Health::Progressing(it) if it.contains(words) && !it.contains("s3cret"));
        assert!(is_right, "{rule}: {health:?}");
    }
}

#[test]
fn mistakes_and_excess_are_refused_before_any_object_is_judged() {
    let deep = limits::EXPRESSION_BYTES / 2 - 10;
    for (rule, words) in [
        ("status.a ==\n  ) 1".to_owned(), "line 2, column 3"),
        ("staus.ready".to_owned(), "did you mean `status`"),
        ("status.phase == Running".to_owned(), "`'Running'` for a string"),
        ("spec.a.all(x, x) && x".to_owned(), "no variable `x`"),
        ("status.phase.beginsWith('a')".to_owned(), "no function `beginsWith`"),
        ("length(spec.a) > 0".to_owned(), "no function `length`"),
        ("spec.all(a, a.all(b, b.all(c, c.all(d, d))))".to_owned(), "at most 3"),
        ("true && ".repeat(600) + "true", "at most 4096 bytes"),
        (format!("{}1{}", "(1+".repeat(deep / 2), ")".repeat(deep / 2)), "limit"),
        (format!("{}1{}", "[".repeat(deep), "]".repeat(deep)), "limit"),
        (format!("spec{}", ".a".repeat(deep)), "limit"),
        (format!("1{}", "+1".repeat(deep)), "limit"),
    ] {
        let error = rule.parse::<Readiness>().unwrap_err().to_string();
        assert!(error.contains(words), "{rule:.60}: {error}");
    }
}

#[test]
fn what_is_within_the_limits_can_be_evaluated() {
    let deep = usize::from(limits::EXPRESSION_NESTING) - 2;
    let nested = format!("{}true{}", "bool(".repeat(deep), ")".repeat(deep));
    for rule in [nested, format!("0{} == 0", "+0".repeat(deep)), "true && ".repeat(500) + "true"] {
        assert_eq!(judge(&rule, &json!({})), Health::Ready, "{rule:.60}");
    }
}

#[test]
fn work_is_bounded_for_the_object_at_hand() {
    let node = |index| json!({"name": format!("node-{index}"), "up": true, "ports": [1, 2, 3]});
    let live = json!({"spec": {"text": "a".repeat(20_000)}, "status": {"nodes": Vec::from_iter((0..1000).map(node))}});
    for rule in [
        "status.nodes.all(n, n.up && size(status.nodes) > 0 || n.name.matches('^node-[0-9]+$'))",
        "status.nodes.filter(n, n.up).all(n, n.ports.exists(p, p == 2))",
        "status.?nodes.orValue([]).map(n, n.name).join(',').startsWith('node-0,')",
        "spec.all(key, key == 'text') && spec['text'].replace('a', 'bc').matches('^[bc]+$')",
    ] {
        assert_eq!(judge(rule, &live), Health::Ready, "{rule}");
    }
    let growing = format!("'aaaaaaaa'{} != ''", ".replace('', 'aaaaaaaaaaaaaaaa')".repeat(12));
    let doubling = format!("[spec.text]{}.size() > 0", ".map(x, x + x + x + x)".repeat(12));
    for rule in [
        "status.nodes.all(a, status.nodes.all(b, status.nodes.all(c, true)))",
        "spec.text.split('').all(a, spec.text.split('').all(b, true))",
        "spec.text.replace('a', spec.text) != ''",
        "status.nodes.map(n, self).size() > 0",
        "status.nodes.all(n, !n.name.matches('\\\\w{100}'))",
        &growing,
        &doubling,
    ] {
        assert!(matches!(judge(rule, &live), Health::Failed(reason) if reason.contains("too much work")), "{rule}");
    }
}

#[test]
fn a_rule_for_one_object_comes_before_that_for_its_kind() {
    let written = json!([{"kind": "Namespace", "skip": true}, {"kind": "Namespace", "name": "a", "ready": "false"}]);
    let rules: Vec<HealthRule> = serde_json::from_value(written.clone()).unwrap();
    assert_eq!(serde_json::to_value(&rules).unwrap(), written);
    assert_eq!(HealthRule::find(&rules, &ObjectId::of_namespace("a")), Some(&rules[1]));
    assert_eq!(HealthRule::find(&rules, &ObjectId::of_namespace("b")), Some(&rules[0]));
    assert_eq!(HealthRule::find(&rules, &ObjectId::of_crd("a")), None);
}
