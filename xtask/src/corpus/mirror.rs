//! `--mirror`: one DeploymentConfig for the whole set, and a search for images that it missed. The
//! search shares nothing with Fitout's own: it reads every word, and errs towards suspicion.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::entries::Entry;
use crate::binary::Binary;
use crate::rig::Rig;

const MIRROR: &str = "mirror.example.com:5000/all";
const LOGIN: &str = "mirror-login";

/// Creates the pull secret, and returns the document. It sets every field, for the API server to judge.
pub(super) fn prepare(rig: &Rig) -> Result<Value> {
    rig.kubectl(&["create", "namespace", "fitout-system"])?;
    let login = ["--docker-server=mirror.example.com:5000", "--docker-username=corpus", "--docker-password=made-up"];
    rig.kubectl(&[&["create", "secret", "docker-registry", LOGIN, "-n", "fitout-system"][..], &login].concat())?;
    let spec = json!({
        "registries": [{"source": "*", "mirror": MIRROR}],
        "imagePullSecret": LOGIN,
        "imagePullPolicy": "IfNotPresent",
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": [{"key": "dedicated", "value": "infra", "effect": "NoSchedule"}],
        "proxy": {
            "httpsProxy": "http://proxy.example.com:3128",
            "noProxy": ".svc,10.0.0.0/8",
            "caBundle": "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n",
        },
        "resources": {"requests": {"cpu": "1m"}},
    });
    Ok(
        json!({"apiVersion": "fitout.dev/v1alpha1", "kind": "DeploymentConfig", "metadata": {"name": "default"}, "spec": spec}),
    )
}

/// Searches what is in the cluster, and what `render` prints, which has the hooks that are gone again.
pub(super) fn check(rig: &Rig, binary: &Binary, set: &[&Entry]) -> Result<()> {
    let printed = rig.fitout(binary, &["render", "addons.yaml", "-o", "json"])?.process.stdout;
    let mut list: Value = fitout_core::json::parse_deep(printed.as_bytes()).context("`render` printed no JSON")?;
    let mut objects = std::mem::take(list["items"].as_array_mut().context("`render` printed no list")?);
    objects.retain(|object| object["kind"] != "CustomResourceDefinition");
    let kinds = set.iter().flat_map(|entry| &entry.objects).map(|object| &object.id().kind);
    let kinds: BTreeSet<_> = kinds.filter(|it| !it.is_crd()).map(ToString::to_string).chain(["Pod".into()]).collect();
    objects.extend(rig.list(&Vec::from_iter(kinds).join(","))?);

    let mut search = Search::default();
    objects.iter().for_each(|object| search.read(object, &object["metadata"]["name"]));
    eprintln!("  {} images are in the mirror", search.moved.len());
    let left = search.left();
    ensure!(left.is_empty(), "outside the mirror:\n  {}", left.join("\n  "));
    ensure!(!search.moved.is_empty(), "the search found no image at all");
    Ok(())
}

#[derive(Default)]
struct Search {
    moved: BTreeSet<String>,
    /// Each word that has a `/` or a `:`, with whether `image` comes just before it, and its object.
    others: BTreeSet<(String, bool, String)>,
}

impl Search {
    fn read(&mut self, object: &Value, name: &Value) {
        let text = object.to_string().replace("\\n", " ");
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"._-/:@".contains(c));
        let mut is_announced = false;
        for word in words.map(|word| word.trim_matches(':')).filter(|word| word.contains(char::is_alphanumeric)) {
            match word.strip_prefix(MIRROR) {
                Some(path) => self.moved.extend([path.trim_start_matches('/').to_owned()]),
                None if word.contains(['/', ':']) && !word.contains("://") => {
                    self.others.insert((word.to_owned(), is_announced, name.to_string()));
                }
                None => {}
            }
            is_announced = word.to_lowercase().ends_with("image") || (is_announced && word == "value");
        }
    }

    /// What is announced as an image, has a tag after a path, or is in a registry that others came from.
    fn left(&self) -> Vec<String> {
        let host = |word: &'_ str| word.split_once('/').map(|(host, _)| host.to_owned());
        let registries: BTreeSet<_> = self.moved.iter().filter_map(|path| host(path)).collect();
        let has_tag = |word: &str| {
            let tag = word.rsplit_once('/').and_then(|(_, last)| last.split_once(':')).map(|(_, tag)| tag);
            tag.is_some_and(|tag| tag == "latest" || tag.contains(|c: char| c.is_ascii_digit()))
        };
        let suspects = self.others.iter().filter(|(word, is_announced, _)| {
            *is_announced || has_tag(word) || host(word).is_some_and(|host| registries.contains(&host))
        });
        suspects.map(|(word, _, object)| format!("{word} in {object}")).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_finds_what_was_left() {
        let object = json!({
            "image": format!("{MIRROR}/quay.io/a/b:1"),
            "args": ["--helper-image", "busybox:1", "--x=team/tool:v2", "apps/v1", "https://quay.io/a:1"],
            "data": "hub: quay.io/a\nsum(x) by (image) / 2",
        });
        let mut search = Search::default();
        search.read(&object, &json!(0));
        assert_eq!(search.left(), ["busybox:1 in 0", "quay.io/a in 0", "team/tool:v2 in 0"]);
    }
}
