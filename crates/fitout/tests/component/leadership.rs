//! The add-on's life, with the test as the holder of the Lease, whose clock is decades off.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use serde_json::json;

use crate::rig::{APPLY, DEPLOYMENT, LEASE, Rig, SERVER, hosted};
use crate::support::fleet::Fleet;
use crate::support::{Running, eventually};

const ACCOUNT: &str = "serviceaccount/kube-controller-manager";
const BINDING: &str = "clusterrolebinding/gardener.cloud:target:kube-controller-manager";
const NOT_RENEWING: &str = "holds the Lease kube-system/kube-controller-manager, but is not renewing it";

fn write_lease(rig: &Rig, pod: &str, year: u32, seconds: u32) {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let time = format!("{year}-01-01T00:00:00.{:06}Z", COUNT.fetch_add(1, Ordering::Relaxed));
    let spec = json!({"holderIdentity": format!("{pod}_1234"), "renewTime": time, "leaseDurationSeconds": seconds});
    let metadata = json!({"name": "kube-controller-manager"});
    rig.target.apply(
        &json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec})
            .to_string(),
    );
}

/// Renews for a minute at a time, so that no delay counts as a lapse, and in the end for a second.
fn while_renewing<T>(rig: &Rig, pod: &str, action: impl FnOnce() -> T) -> T {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let is_over = AtomicBool::new(false);
    write_lease(rig, pod, 1999, 60);
    std::thread::scope(|scope| {
        let _stop = Stop(&is_over);
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                std::thread::sleep(Duration::from_millis(200));
                write_lease(rig, pod, 1999, 60);
            }
            write_lease(rig, pod, 1999, 1);
        });
        action()
    })
}

fn refuses_missing_secrets(rig: &Rig) {
    let ran = rig.declare("isWorkerless: true").fitout(APPLY).exits(2).omits("ca-kubelet");
    ["ca", "ca-client", "service-account-key"].iter().fold(ran, |ran, name| {
        ran.says(&format!("kcm needs the Secret {}/{name} on seed, which does not exist", rig.host.namespace))
    });
    rig.give_secrets().declare("secrets: {caKubelet: {privateKey: ca.kye}, ca: {certificate: bundle.crt}}");
    let ran = rig.fitout(APPLY).exits(2).says("needs the key `ca.kye`").says("did you mean `ca.key`?");
    ran.says("its private key does not belong to its certificate").omits("PRIVATE KEY");
    assert_eq!(rig.writes(), [""; 0]);
}

#[test]
fn it_is_active_only_while_its_own_pod_renews_the_lease() {
    let rig = Rig::new();
    refuses_missing_secrets(&rig);
    let values = "managedResourceLabels: {origin: test}, isScaleDownDisabled: true";
    rig.declare(values).fitout("plan . --cluster $ID").ok().says("VerticalPodAutoscaler");
    let mut apply = rig.begin_apply();
    let pod = rig.pod_name(1);
    rig.until_issue("no pod has taken the Lease kube-system/kube-controller-manager");
    write_lease(&rig, &pod, 2099, 1);
    rig.until_issue(NOT_RENEWING);
    assert!(apply.is_running());

    while_renewing(&rig, &pod, || {
        apply.finish().ok().says("1 installed");
        let signed = rig.secret_text(SERVER, "tls.crt");
        assert_eq!(rig.give_authority("ca").until_issue("its CA, ca, has changed")["status"], "Active");
        rig.fitout(APPLY).ok().says("has new credentials");
        assert_ne!(rig.secret_text(SERVER, "tls.crt"), signed);
        assert_eq!(rig.status()["issues"], json!([]));
    });
    let extras = "get verticalpodautoscalers,servicemonitors,prometheusrules,clusterfilters,clusterparsers -o name";
    let own = || rig.host.kubectl(&format!("{extras} -l fitout.dev/addon=kcm"));
    let count = || own().lines().filter(|name| !name.starts_with("cluster") || name.ends_with(&rig.host.id)).count();
    assert_eq!(count(), 5);
    assert!(!rig.target.exists("namespace/klusterlet-$ID"));
    assert_eq!(rig.until_issue(NOT_RENEWING)["status"], "Degraded");

    // A pod that is slow to stop holds up the deletion.
    let finalizers = |all| rig.host.patch(&format!("pod/{pod}"), json!({"metadata": {"finalizers": all}}));
    finalizers(json!(["example.com/slow"]));
    let mut delete = Running::of(&mut rig.target.command("delete kcm --yes"));
    eventually("it is being deleted", || {
        rig.host.get(&format!("pod/{pod}"))["metadata"]["deletionTimestamp"].is_string()
    });
    assert!(delete.is_running() && rig.host.exists(DEPLOYMENT) && rig.host.exists(SERVER));
    finalizers(json!([]));
    delete.finish().ok().says("1 deleted");
    assert_eq!((rig.host.list("pod").len(), rig.host.list("secret").len(), count()), (0, 4, 0));
    for kept in [ACCOUNT, BINDING] {
        assert_eq!(rig.target.get(kept)["metadata"]["labels"]["origin"], "test");
    }

    rig.target.delete(LEASE);
    rig.declare("replicas: 0").fitout(APPLY).ok().says("1 installed");
    assert_eq!(rig.status()["status"], "Active");
}

#[test]
fn a_hub_follows_the_lease_and_the_ca_and_is_otherwise_at_rest() {
    let starting = std::thread::spawn(Fleet::own);
    let (rig, fleet) = (Rig::new(), starting.join().unwrap());
    let (_hub, cluster) = (fleet.run(""), &rig.target.id);
    for (name, place) in [(&**cluster, &rig.target), ("seed", &rig.host)] {
        fleet.register_as(name, &fleet.credentials(place, place.cluster().server_url()));
    }
    fleet.patch(&format!("cluster/{cluster}"), json!({"metadata": {"annotations": hosted()}}));
    let installation = format!("installation/kcm.{cluster}");
    let spec = json!({"clusterName": cluster, "source": {"component": "kube-controller-manager"}});
    let addon =
        json!({"apiVersion": "fitout.dev/v1alpha1", "kind": "Addon", "metadata": {"name": "kcm"}, "spec": spec});
    fleet.apply(&addon.to_string());
    fleet.until_status(&installation, |status| status["issues"].to_string().contains("which does not exist"));

    let pod = rig.give_secrets().pod_name(1);
    while_renewing(&rig, &pod, || {
        fleet.until_ready(&installation);
        let signed = rig.secret_text(SERVER, "tls.crt");
        rig.give_authority("ca");
        fleet.until("it is signed anew", || rig.secret_text(SERVER, "tls.crt") != signed);

        // Each look at the add-on asks for the holder's pod, and ten renewals must pass without one.
        let activity = || {
            let looks = rig.host.requests().iter().filter(|it| it.uri.ends_with(&pod)).count();
            (looks, rig.writes().len(), fleet.get(&installation)["metadata"]["resourceVersion"].take())
        };
        fleet.until("the hub is at rest", || {
            let before = activity();
            for _ in 0..10 {
                let lease = rig.target.get(LEASE);
                eventually("it is renewed", || rig.target.get(LEASE) != lease);
            }
            before.0 > 0 && activity() == before
        });
    });
    let status = fleet.until_status(&installation, |status| status["status"] == "Degraded");
    assert!(status["issues"].to_string().contains(NOT_RENEWING), "{status}");
    while_renewing(&rig, &pod, || fleet.until_status(&installation, |status| status["status"] == "Active"));

    fleet.delete("addon/kcm");
    fleet.until_gone("addon/kcm");
    assert_eq!((rig.host.exists(DEPLOYMENT), rig.target.exists(BINDING)), (false, true));
}
