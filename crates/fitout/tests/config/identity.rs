use serde_json::{Value, json};

use crate::support::yaml::{deployment, widget_crd};
use crate::support::{Scene, start_cluster};
use crate::{PASSWORD, assert_at_rest, configure};

const ACCOUNT: &str = "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: web}\n";
const REFERENCE: &str = "serviceAccountRoleRef: {from: {name: web}}";
const ROLE: &str = "apiVersion: iam.services.k8s.aws/v1alpha1\nkind: Role\nmetadata: {name: web}\nspec: {}\n";

fn arn(name: &str) -> String {
    format!("arn:aws:iam::111122223333:role/{name}")
}

fn write_web(scene: &Scene, spec: &str) {
    let web = deployment("web", "", "") + "      serviceAccountName: web\n";
    scene.chart("web", spec, &[ACCOUNT, &web, &deployment("other", "", ""), PASSWORD]);
}

fn role_of_account(scene: &Scene) -> Value {
    scene.get("serviceaccount/web")["metadata"]["annotations"]["eks.amazonaws.com/role-arn"].clone()
}

/// Plays ACK.
fn report(scene: &Scene, condition: &str, name: &str) {
    let conditions = json!([{"type": condition, "status": "True", "message": "as ACK says"}]);
    let patch = json!({"status": {"conditions": conditions, "ackResourceMetadata": {"arn": arn(name)}}});
    scene.kubectl(&format!("patch roles.iam.services.k8s.aws web --subresource status --type merge -p '{patch}'"));
}

#[test]
fn a_role_restarts_only_its_own_pods_when_it_changes_or_goes() {
    let scene = Scene::new();
    let generations =
        || ["web", "other"].map(|it| scene.get(&format!("deployment/{it}"))["metadata"]["generation"].take());
    let mut passwords = Vec::new();
    for (name, generation) in [("first", 1), ("second", 2)] {
        write_web(&scene, &format!("serviceAccountRoleARN: {}", arn(name)));
        scene.fitout("apply .").ok().omits("replaces what is there");
        assert_eq!(role_of_account(&scene), arn(name));
        assert_eq!(generations(), [generation, 1]);
        assert!(scene.kubectl("get pods -l app=web -o json").contains(&arn(name)));
        passwords.push(scene.get("secret/password")["data"].take());
    }
    assert_eq!(passwords[0], passwords[1]);
    assert_at_rest(&scene);

    write_web(&scene, "");
    scene.fitout("apply .").ok();
    assert_eq!((role_of_account(&scene), generations()), (Value::Null, [json!(3), json!(1)]));
}

#[test]
fn a_role_that_can_reach_nothing_is_pointed_out() {
    let scene = Scene::offline();
    scene.addon("web", &format!("serviceAccountRoleARN: {}", arn("a")), &[&deployment("web", "", "")]);
    scene.fitout("check .").ok().says("has no ServiceAccount");
    scene.addon("web", REFERENCE, &[ACCOUNT]);
    scene.fitout("check .").ok().says("no cluster to read it from");
    scene.addon("web", REFERENCE, &[ACCOUNT, ROLE]);
    scene.fitout("check .").exits(2).says("one of its own objects");
}

#[test]
fn a_reference_waits_for_ack() {
    let scene = Scene::on(start_cluster());
    write_web(&scene, REFERENCE);
    scene.fitout("plan .").ok().says("does not exist yet").says("ServiceAccount");
    scene.fitout("apply . --timeout 3s").exits(1);
    assert!(!scene.exists("deployment/web"));

    let crd = widget_crd("").replace("$ID.example.com", "iam.services.k8s.aws").replace("name: v1", "name: v1alpha1");
    scene.addon("ack", "", &[&crd.replace("widgets", "roles").replace("Widget", "Role")]);
    scene.addon("iam", "health: [{kind: Role, skip: true}]", &[ROLE]);
    let mut apply = scene.spawn("apply .");
    apply.until("waiting for ACK to sync it");
    report(&scene, "ACK.Terminal", "first");
    apply.finish().exits(1).says("ACK has given up on it: as ACK says");
    assert!(!scene.exists("deployment/web"));

    report(&scene, "ACK.Recoverable", "first");
    let mut apply = scene.spawn("apply .");
    apply.until("waiting for ACK to sync it: as ACK says");
    report(&scene, "ACK.ResourceSynced", "second");
    apply.finish().ok();
    assert_eq!(role_of_account(&scene), arn("second"));
    assert_at_rest(&scene);

    report(&scene, "ACK.ResourceSynced", "third");
    scene.fitout("plan . --exit-code").exits(3).says(&arn("third"));
    scene.fitout("apply .").ok();
    assert_eq!(role_of_account(&scene), arn("third"));
}

#[test]
fn a_rehearsal_waits_for_no_role_and_needs_no_login() {
    let scene = Scene::offline();
    write_web(&scene, REFERENCE);
    configure(&scene, "default", "imagePullSecret: login");
    let unchecked = scene.fitout("apply . --sandbox -o json").ok().addon("web").to_string();
    assert!(["Role $ID/web", "Secret $ID/login"].iter().all(|id| unchecked.contains(&scene.expand(id))), "{unchecked}");
}

#[test]
fn what_makes_a_role_does_not_wait_for_the_webhook_of_its_user() {
    let scene = Scene::offline();
    let rules = "[{operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods]}]";
    let webhook = format!(
        "{{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {{name: a}}, \
         webhooks: [{{name: a.example.com, rules: {rules}}}]}}"
    );
    scene.addon("balancer", REFERENCE, &[ACCOUNT, &webhook]);
    scene.addon("ack", "providesAPIs: [iam.services.k8s.aws/v1alpha1/Role]", &[&deployment("ack", "", "")]);
    scene.fitout("graph .").ok().says("would be a cycle: ack -> balancer -> ack");
}
