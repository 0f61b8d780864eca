use crate::site::{document, role};
use crate::support::Scene;

#[test]
fn fields_that_cannot_be_honoured_are_refused_with_their_place() {
    let eks = |rest: &str| document("Addon", "a", &format!("source: {{eks: {{name: vpc-cni}}}}, {rest}"));
    let association = format!("{{serviceAccount: a, roleARN: '{}'}}", role("a"));
    let chart = format!("source: {{manifests: {{inline: '#'}}}}, podIdentityAssociations: [{association}]");
    let cases = [
        (eks("ignoreFields: [{paths: [.spec]}]"), "`spec.ignoreFields` cannot go with `source.eks`"),
        (eks("tags: {'AWS:team': a}"), "starts with `aws:`"),
        (eks(&format!("podIdentityAssociations: [{association}, {association}]")), "names `a` twice"),
        (eks("podIdentityAssociations: [{serviceAccount: a}]"), "has no `roleARN` or `roleRef`"),
        (document("Addon", "a", &chart), "needs `source.eks`"),
        (document("Addon", "a", "source: {eks: {name: a/b}}"), "`spec.source.eks.name` is not valid"),
        (document("Cluster", "a", "eks: {name: a, region: example.com/-}"), "`spec.eks.region` is not valid"),
        (document("Cluster", "a", "eks: {name: a}, agent: {}"), "has both `agent` and `eks`"),
    ];
    for (text, message) in cases {
        Scene::offline().write("a.yaml", &text).fitout("check .").exits(2).says("a.yaml:1:").says(message);
    }
}
