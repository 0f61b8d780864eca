//! Values that a chart makes anew at each render.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::diagnostic::Place;
use crate::fields::write_field;
use crate::json::Lenient;
use crate::object::{Object, ObjectId};

/// The fields in which two renderings of one input differ: passwords, certificates and their checksums.
/// Where `stored` has such a field, `rendered` is given that value.
pub fn keep_generated(
    rendered: &mut [(Object, Place)],
    again: &[(Object, Place)],
    stored: &[(Object, Place)],
) -> Vec<(ObjectId, String)> {
    fn by_id(placed: &[(Object, Place)]) -> BTreeMap<&ObjectId, &Object> {
        placed.iter().map(|(object, _)| (object.id(), object)).collect()
    }
    let (again, stored) = (by_id(again), by_id(stored));
    let mut generated = Vec::new();
    for (object, _) in rendered {
        let Some(twin) = again.get(object.id()).filter(|twin| **twin != object) else { continue };
        let (mut body, mut paths) = (object.body(), Vec::new());
        let earlier = stored.get(object.id()).map(|object| object.body()).unwrap_or_default();
        restore(&mut body, &twin.body(), &earlier, &mut String::new(), &mut paths);
        generated.extend(paths.into_iter().map(|path| (object.id().clone(), path)));
        if let Ok(restored) = Object::new(&body) {
            *object = restored;
        }
    }
    generated
}

fn restore(value: &mut Value, twin: &Value, earlier: &Value, path: &mut String, found: &mut Vec<String>) {
    let length = path.len();
    match value {
        _ if value == twin => {}
        Value::Object(map) => map.iter_mut().for_each(|(key, child)| {
            let _ = write_field(path, key);
            restore(child, &twin[key], &earlier[key], path, found);
            path.truncate(length);
        }),
        Value::Array(items) => items.iter_mut().enumerate().for_each(|(index, item)| {
            let named = earlier.items().iter().find(|other| item["name"].is_string() && other["name"] == item["name"]);
            let before = if item["name"].is_string() { named.unwrap_or(&Value::Null) } else { &earlier[index] };
            path.push_str(&format!("[{index}]"));
            restore(item, &twin[index], before, path, found);
            path.truncate(length);
        }),
        _ => {
            found.push(path.clone());
            if !earlier.is_null() {
                *value = earlier.clone();
            }
        }
    }
}
