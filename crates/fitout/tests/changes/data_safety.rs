use crate::support::Scene;
use crate::support::yaml::{config_map, deployment, widget, widget_crd};

const CRD: &str = "crd/widgets.$ID.example.com";
const BOTH_FIELDS: &str = "size: {type: integer}, colour: {type: string}";

fn create_widgets(scene: &Scene, specs: &[&str]) {
    let widgets: Vec<_> =
        specs.iter().enumerate().map(|(index, spec)| widget(&format!("user-{index}"), spec)).collect();
    scene.write(".users/widgets.yaml", &widgets.join("---\n")).kubectl("apply -f .users");
}

fn namespace(name: &str) -> String {
    format!("apiVersion: v1\nkind: Namespace\nmetadata: {{name: {name}}}\n")
}

#[test]
fn a_crd_cannot_drop_a_field_that_objects_use() {
    let scene = Scene::new();
    scene.addon(
        "op",
        "",
        &[&widget_crd(&format!("{BOTH_FIELDS}, unused: {{type: string}}")), &widget("own", "colour: red")],
    );
    scene.fitout("apply .").ok();
    create_widgets(&scene, &["size: 1", "size: 2", ""]);

    // Nobody uses one field, and the other only in an object that drops it in the same change.
    scene.addon("op", "", &[&widget_crd("size: {type: integer}"), &widget("own", "")]).fitout("apply .").ok();

    scene.addon("op", "", &[&widget_crd("other: {type: string}"), &widget("own", "other: x")]);
    scene.fitout("plan .").ok().says("it drops .spec.size from v1, with 2 objects at risk");
    let writes = scene.object_writes(|| drop(scene.fitout("apply .").exits(1).says("with 2 objects at risk")));
    assert_eq!(writes, [""; 0]);
    scene.fitout("apply . --accept-data-loss").ok();
    assert_eq!(scene.get("widgets.$ID.example.com/own")["spec"]["other"], "x");
}

#[test]
fn a_crd_cannot_drop_a_stored_version() {
    let scene = Scene::new();
    scene.addon("op", "", &[&widget_crd(BOTH_FIELDS), &config_map("c", "", "")]).fitout("apply .").ok();
    create_widgets(&scene, &["", "", ""]);
    scene.addon("op", "", &[&widget_crd(BOTH_FIELDS).replace("name: v1", "name: v2"), &config_map("c", "", "")]);
    scene.fitout("apply . --accept-data-loss").exits(1).says("drops the stored version v1, with 3 objects at risk");
}

#[test]
fn pitfall_23_crds_claims_and_marked_objects_stay_until_purged() {
    let scene = Scene::new();
    let claim = "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\nspec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";
    let (marked, plain) = (config_map("marked", "helm.sh/resource-policy: keep", ""), config_map("plain", "", ""));
    let all = [&widget_crd(BOTH_FIELDS), claim, &marked, &plain];
    let assert_kept = || assert!([CRD, "pvc/data", "configmap/marked"].iter().all(|object| scene.exists(object)));
    scene.addon("op", "", &all).fitout("apply .").ok();
    create_widgets(&scene, &["", ""]);

    scene.addon("op", "", &[&plain]).fitout("apply .").ok().says("kept, since only --purge deletes them");
    assert_kept();
    scene.assert_at_rest("");
    scene.fitout("plan . --purge").ok().says("(with its 2 objects)");
    scene.fitout("delete op --yes").ok().says("CustomResourceDefinition");
    assert_kept();

    scene.addon("op", "", &all).fitout("apply .").ok();
    scene.fitout("delete op --purge").exits(2).says("goes with its 2 objects").says("--yes");
    scene.fitout("delete op --purge --dry-run").ok().says("prune CustomResourceDefinition");
    assert_kept();
    scene.fitout("delete op --purge --yes").ok().says("was deleted with its 2 objects");
    assert!(!scene.exists(CRD) && !scene.exists("namespace/$ID"));
}

#[test]
fn pitfall_24_a_namespace_that_is_not_ours_alone_survives_a_purge() {
    let scene = Scene::new();
    scene.kubectl("create namespace $ID-before");
    let namespaces = ["$ID-before", "$ID-occupied", "$ID", "default"].map(namespace);
    let own = config_map("own", "", "");
    scene.addon("a", "", &[&namespaces[0], &namespaces[1], &namespaces[2], &namespaces[3], &own]);
    scene.addon("b", "", &[&config_map("b", "", "")]).fitout("apply .").ok();
    scene.kubectl("create configmap theirs -n $ID-occupied");
    let assert_reported = |ran: crate::support::Ran| {
        ran.ok()
            .says("-before was kept: it was there before")
            .says("it holds ConfigMap theirs")
            .says("default was kept");
        assert!(
            ["$ID-before", "$ID-occupied", "$ID"]
                .iter()
                .all(|name| scene.get(&format!("namespace/{name}"))["status"]["phase"] == "Active")
        );
    };
    assert_reported(scene.addon("a", "", &[&own]).fitout("apply . --purge"));
    assert_reported(scene.fitout("delete a --purge --yes").says("was kept: b uses it"));
}

#[test]
fn pitfall_25_custom_resources_go_before_their_controller() {
    let scene = Scene::new();
    let guarded = widget("own", "").replace("name: own", "name: own, finalizers: [example.com/cleanup]");
    scene
        .addon("op", "", &[&widget_crd(BOTH_FIELDS), &deployment("operator", "", ""), &guarded])
        .fitout("apply .")
        .ok();
    create_widgets(&scene, &[""]);
    let set_finalizers = |name: &str, list: &str| {
        scene.kubectl(&format!(
            r#"patch widgets.$ID.example.com/{name} --type merge -p '{{"metadata": {{"finalizers": {list}}}}}'"#
        ));
    };
    set_finalizers("user-0", r#"["example.com/cleanup"]"#);

    scene
        .fitout("delete op --yes --timeout 5s")
        .exits(1)
        .says("own: its deletion waits for the finalizer example.com/cleanup");
    assert_eq!(scene.status("op")["status"], "DeleteFailed");
    assert!(scene.exists("deployment/operator"));
    set_finalizers("own", "[]");

    // A purge takes other people's objects too, and they need the controller as much.
    let mut purge = scene.spawn("delete op --yes --purge");
    purge.until("customresourcecleanup");
    assert!(scene.exists("deployment/operator"));
    set_finalizers("user-0", "[]");
    purge.finish().ok();
    assert!(!scene.exists(CRD));
}

#[test]
fn pitfall_26_an_object_moves_between_add_ons_undisturbed() {
    // The giver goes first, and then the taker.
    for (giver, taker) in [("", "requires: [{name: a}]"), ("requires: [{name: b}]", "")] {
        let scene = Scene::new();
        let (x, a, b) = (config_map("x", "", "k: v"), config_map("a", "", ""), config_map("b", "", ""));
        scene.addon("a", giver, &[&a, &x]).addon("b", taker, &[&b]).fitout("apply .").ok();
        let uid = scene.uid("configmap/x");
        scene.addon("b", taker, &[&b, &x]);
        let writes = scene.writes_during(|| {
            scene.fitout("apply .").exits(2).says("both b and a have it");
            scene.fitout("apply b.yaml").exits(2).says("both b and a have it");
        });
        assert_eq!(writes, [""; 0]);

        scene.addon("a", giver, &[&a]).fitout("plan .").ok().says("it moves here from a").omits("prune");
        scene.fitout("apply .").ok();
        scene.assert_at_rest("");
        scene.addon("a", giver, &[&config_map("a", "", "k: v")]).fitout("apply a.yaml").ok();
        assert_eq!(scene.uid("configmap/x"), uid);
        scene.fitout("delete --all --yes").ok();
        assert!(!scene.exists("configmap/x"));
    }
}

#[test]
fn pitfall_27_an_empty_or_failed_render_prunes_nothing() {
    let scene = Scene::new();
    scene.chart("app", "", &[&config_map("c", "", "")]).fitout("apply .").ok();
    let writes = scene.writes_during(|| {
        scene.chart("app", "", &["# nothing"]).fitout("apply .").exits(2).says("now renders no objects");
        scene.chart("app", "", &["{{ fail \"broken\" }}"]).fitout("apply .").exits(2).says("broken");
        std::fs::remove_dir_all(scene.path().join("app")).unwrap();
        scene.fitout("apply .").exits(2);
    });
    assert_eq!(writes, [""; 0]);
}

#[test]
fn a_chart_that_renders_only_its_crds_prunes_nothing() {
    let scene = Scene::new();
    scene.write("app/crds/widget.yaml", &widget_crd(BOTH_FIELDS));
    scene.chart("app", "", &[&config_map("c", "", "")]).fitout("apply .").ok();
    scene.chart("app", "", &["# nothing"]).fitout("apply .").exits(2).says("now renders no objects but CRDs");
}

#[test]
fn a_new_storage_version_cannot_lack_a_field_that_objects_use() {
    let scene = Scene::new();
    scene.kubectl("create namespace $ID");
    scene.addon("op", "", &[&widget_crd(BOTH_FIELDS)]).fitout("apply .").ok();
    create_widgets(&scene, &["colour: red", "size: 1"]);
    let lean = widget_crd("size: {type: integer}").replace("name: v1", "name: v2");
    let both = widget_crd(BOTH_FIELDS).replace("storage: true", "storage: false")
        + lean.split_once("  versions:\n").unwrap().1;
    scene
        .addon("op", "", &[&both])
        .fitout("apply .")
        .exits(1)
        .says("drops .spec.colour from v1, with 1 object at risk");
}

#[test]
fn a_volume_stays_with_its_claim_and_is_purged_after_it() {
    let scene = Scene::new();
    let spec = "accessModes: [ReadWriteOnce], storageClassName: ''";
    let volume = format!(
        "apiVersion: v1\nkind: PersistentVolume\nmetadata: {{name: $ID}}\nspec: {{{spec}, capacity: {{storage: 1Gi}}, hostPath: {{path: /data}}}}"
    );
    let claim = format!(
        "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {{name: data}}\nspec: {{{spec}, volumeName: $ID, resources: {{requests: {{storage: 1Gi}}}}}}"
    );
    scene.addon("nfs", "", &[&volume, &claim]).fitout("apply .").ok();
    scene.fitout("delete nfs --yes").ok();
    assert_eq!(scene.get("pv/$ID")["metadata"].get("deletionTimestamp"), None);
    scene.fitout("apply .").ok();
    scene.fitout("delete nfs --purge").exits(2).says("/data goes");
    scene.fitout("delete nfs --purge --yes").ok();
    assert!(!scene.exists("pv/$ID"));
}

#[test]
fn an_install_hooks_secret_outlives_the_upgrades_that_do_not_render_it() {
    let scene = Scene::new();
    let once = "{{ if .Release.IsInstall }}\napiVersion: v1\nkind: Secret\nmetadata: {name: key, annotations: {helm.sh/hook: pre-install}}\n{{ end }}";
    for data in ["v: one", "v: two"] {
        scene.chart("app", "", &[once, &config_map("c", "", data)]).fitout("apply .").ok();
        assert!(scene.exists("secret/key"));
    }
    scene.assert_at_rest("");
    scene.fitout("delete app --yes").ok();
    assert!(!scene.exists("secret/key"));
}

#[test]
fn a_kind_that_another_add_on_uses_is_neither_removed_nor_purged() {
    let scene = Scene::new();
    let own = config_map("own", "", "");
    scene
        .addon("op", "", &[&widget_crd(BOTH_FIELDS), &own])
        .addon("user", "", &[&widget("w", "")])
        .fitout("apply .")
        .ok();
    scene.fitout("delete op --yes").exits(2).says("op cannot be removed: user needs it");
    scene.addon("op", "", &[&own]).fitout("apply . --purge").ok().says("was kept: user has objects of its kind");
    scene.fitout("delete op --force --purge --yes").ok();
    assert!(scene.exists("widgets.$ID.example.com/w"));
}

#[test]
fn crds_that_are_an_add_on_of_their_own_are_purged_while_the_controller_runs() {
    let scene = Scene::new();
    scene.kubectl("create namespace $ID");
    scene.addon("crds", "", &[&widget_crd(BOTH_FIELDS)]);
    scene.addon("op", "requires: [{name: crds}]", &[&deployment("operator", "", "")]).fitout("apply .").ok();
    let writes = scene.object_writes(|| drop(scene.fitout("delete --all --purge --yes").ok()));
    assert!(writes[0].contains("customresourcedefinitions") && writes[1].contains("deployments"), "{writes:?}");
}

#[test]
fn a_namespace_that_was_there_before_loses_the_add_ons_labels() {
    let scene = Scene::new();
    scene.kubectl("create namespace $ID");
    scene.kubectl("label namespace/$ID mine=stays");
    scene
        .addon("mesh", "namespaceMetadata: {labels: {istio-injection: enabled}}", &[&config_map("c", "", "")])
        .fitout("apply .")
        .ok();
    scene.fitout("delete mesh --yes").ok();
    assert_eq!(
        scene.get("namespace/$ID")["metadata"]["labels"],
        serde_json::json!({"kubernetes.io/metadata.name": scene.id, "mine": "stays"})
    );
}

#[test]
fn objects_in_a_namespace_that_is_being_deleted_come_back() {
    let scene = Scene::new();
    scene.addon("app", "", &[&config_map("c", "", "")]).fitout("apply .").ok();
    scene.kubectl("delete namespace/$ID --wait=false");
    scene.fitout("apply .").ok().says("1 repaired");
    assert!(scene.exists("configmap/c"));
}
