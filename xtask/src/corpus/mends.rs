//! Changes without which the API server refuses an add-on, whichever client sends it.

/// Velero's default values render two locations with no provider, which its own CRDs require.
const VALUES: [(&str, &str); 2] = [("velero", "backupsEnabled=false"), ("velero", "snapshotsEnabled=false")];

struct Mend {
    addon: &'static str,
    from: &'static str,
    to: &'static str,
    note: &'static str,
}

const MANIFESTS: [Mend; 2] = [
    Mend {
        addon: "prometheus-adapter",
        from: "apiVersion: apiregistration.k8s.io/v1beta1",
        to: "apiVersion: apiregistration.k8s.io/v1",
        note: "its APIService is sent as v1, since Kubernetes no longer serves v1beta1",
    },
    Mend {
        addon: "velero",
        from: "  provider:",
        to: "  provider: aws",
        note: "its locations are given a provider, which its own CRDs require",
    },
];

/// Further `--set` assignments for an add-on's chart.
pub(super) fn values(addon: &str) -> impl Iterator<Item = &'static str> {
    let own = VALUES.into_iter().filter(move |(chart, _)| *chart == addon).map(|(_, assignment)| assignment);
    own.inspect(move |assignment| eprintln!("Note on {addon}: it is installed with {assignment}."))
}

/// Replaces whole lines, and says so.
pub(super) fn manifests(addon: &str, mut text: String) -> String {
    for mend in MANIFESTS.iter().filter(|mend| mend.addon == addon) {
        let is_faulty = |line: &str| line.trim_end() == mend.from;
        if text.lines().any(is_faulty) {
            eprintln!("Note on {addon}: {}.", mend.note);
            text = text.lines().flat_map(|line| [if is_faulty(line) { mend.to } else { line }, "\n"]).collect();
        }
    }
    text
}
