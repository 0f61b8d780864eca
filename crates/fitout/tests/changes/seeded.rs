//! Seeded sequences of edits and upgrades on the real server, against a model of the conflict rules.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::support::Scene;

const KEYS: [&str; 5] = ["a", "b.c", "d", "e-f", "g"];
const OBJECTS: usize = 6;
const ROUNDS: usize = 6;

/// One ConfigMap: each key's value, and whether the person was the last to change it.
#[derive(Clone, Default)]
struct Model(BTreeMap<&'static str, (String, bool)>);

type Wanted = BTreeMap<&'static str, String>;

impl Model {
    fn conflicts(&self, wanted: &Wanted) -> usize {
        wanted
            .iter()
            .filter(|(key, value)| self.0.get(*key).is_some_and(|(live, is_theirs)| *is_theirs && live != *value))
            .count()
    }

    fn apply(&mut self, wanted: &Wanted, overwrites: bool) {
        self.0.retain(|key, (_, is_theirs)| *is_theirs || wanted.contains_key(key));
        for (key, value) in wanted {
            match self.0.get(key) {
                Some((live, true)) if live == value || !overwrites => {}
                _ => drop(self.0.insert(key, (value.clone(), false))),
            }
        }
    }

    fn data(&self) -> Value {
        self.0.iter().map(|(key, (value, _))| (*key, value.clone())).collect()
    }
}

fn maybe_value(random: &mut StdRng) -> Option<String> {
    random.random_bool(0.7).then(|| format!("v{}", random.random_range(0..3)))
}

fn play(seed: u64) {
    let (scene, mut random) = (Scene::new(), StdRng::seed_from_u64(seed));
    let mut models = vec![Model::default(); OBJECTS];
    for round in 0..ROUNDS {
        let mut want = || KEYS.iter().filter_map(|key| Some((*key, maybe_value(&mut random)?))).collect();
        let wanted: Vec<Wanted> = std::iter::repeat_with(&mut want).take(OBJECTS).collect();
        let map = |(index, data)| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("c{index}")}, "data": data});
        let list = json!({"apiVersion": "v1", "kind": "List", "items": wanted.iter().enumerate().map(map).collect::<Vec<_>>()});
        let mode = ["None", "Overwrite", "Preserve"][random.random_range(0..3)];
        let ran =
            scene.addon("app", &format!("resolveConflicts: {mode}"), &[&list.to_string()]).fitout("apply . -o json");

        let conflicts: usize = models.iter().zip(&wanted).map(|(model, wanted)| model.conflicts(wanted)).sum();
        let context = format!("seed {seed}, round {round}, {mode}");
        if mode == "None" && conflicts > 0 {
            assert_eq!(ran.exits(1).addon("app")["issues"].as_array().unwrap().len(), conflicts, "{context}");
        } else {
            assert_eq!(ran.ok().addon("app")["notes"].as_array().unwrap().len(), conflicts, "{context}");
            models.iter_mut().zip(&wanted).for_each(|(model, wanted)| model.apply(wanted, mode == "Overwrite"));
            scene.assert_at_rest("");
        }
        let live = scene.get("configmaps -l fitout.dev/addon");
        for (index, model) in models.iter_mut().enumerate() {
            assert_eq!(live["items"][index].get("data").unwrap_or(&json!({})), &model.data(), "{context}, c{index}");
            let key = KEYS[random.random_range(0..KEYS.len())];
            let edit = maybe_value(&mut random);
            scene.patch(&format!("configmap/c{index}"), "person", &json!({"data": {key: edit}}).to_string());
            match edit {
                Some(edit) if model.0.get(key).is_some_and(|(live, _)| *live == edit) => {}
                Some(edit) => drop(model.0.insert(key, (edit, true))),
                None => drop(model.0.remove(key)),
            }
        }
    }
}

#[test]
fn no_edit_is_lost_unasked_and_no_conflict_is_missed_or_made_up() {
    (1..=3).for_each(play);
}
