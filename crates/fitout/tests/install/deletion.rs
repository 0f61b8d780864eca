//! `delete`: its order and its refusals.

use crate::support::Scene;
use crate::support::order::{assert_order, marker, results};

fn chain() -> Scene {
    let scene = Scene::new();
    scene.addon("base", "", &[&marker("base")]).addon("middle", "requires: [{name: base}]", &[&marker("middle")]);
    scene.addon("top", "requires: [{name: middle}]", &[&marker("top")]).addon("other", "", &[&marker("other")]);
    scene.fitout("apply .").ok();
    scene
}

#[test]
fn deletion_is_refused_until_it_is_whole_and_confirmed_and_then_runs_in_reverse() {
    let scene = chain();
    let writes = scene.writes_during(|| {
        scene.fitout("delete base --yes").exits(2).says("base cannot be removed: middle needs it").says("--cascade");
        scene.fitout("delete base --cascade").exits(2).says("top, middle, base").says("--yes");
        scene.fitout("delete bsae --yes").exits(2).says("did you mean `base`?");
    });
    assert_eq!(writes, [""; 0]);
    let ran = scene.fitout("delete base --cascade --yes -o json").ok();
    assert_eq!(results(&ran), "base=Deleted middle=Deleted top=Deleted");
    assert_order(&scene, &["delete configmaps/top", "delete configmaps/middle", "delete configmaps/base"]);
    assert_eq!(results(&scene.fitout("delete --all --yes -o json").ok()), "other=Deleted");
    scene.fitout("delete --all --yes").ok().says("nothing to do");
}

#[test]
fn a_dependant_that_will_not_go_keeps_what_it_needs() {
    let scene = chain();
    scene.kubectl(r#"patch configmap top -p '{"metadata": {"finalizers": ["example.com/hold"]}}'"#);
    let mut delete = scene.spawn("delete --all --yes");
    delete.until("the finalizer example.com/hold").until("other: deleted");
    assert!(scene.exists("configmap/middle"));
    scene.kubectl(r#"patch configmap top --type=merge -p '{"metadata": {"finalizers": null}}'"#);
    delete.finish().ok().says("4 deleted");
}
