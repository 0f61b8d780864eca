//! Adding to objects that nobody has validated yet. What has the wrong type is left for the server to refuse.

use serde_json::{Map, Value};

pub(super) type Fields = Map<String, Value>;

/// The map at `path`, made if it is missing.
pub(crate) fn map_at<'a>(fields: &'a mut Fields, path: &[&str]) -> Option<&'a mut Fields> {
    path.iter().try_fold(fields, |fields, key| slot(fields, key, Map::new().into()).as_object_mut())
}

/// The list at `key`, made if it is missing.
pub(super) fn list_at<'a>(fields: &'a mut Fields, key: &str) -> Option<&'a mut Vec<Value>> {
    slot(fields, key, Value::Array(Vec::new())).as_array_mut()
}

/// Puts `item` in the list at `key`, in place of all that have its name. It takes the place of the
/// first, since a variable can refer only to those before it.
pub(crate) fn put_named(fields: &mut Fields, key: &str, item: Value) {
    let Some(list) = list_at(fields, key) else { return };
    let at = list.iter().position(|other| other["name"] == item["name"]).unwrap_or(list.len());
    list.retain(|other| other["name"] != item["name"]);
    list.insert(at, item);
}

fn slot<'a>(fields: &'a mut Fields, key: &str, empty: Value) -> &'a mut Value {
    let slot = fields.entry(key).or_insert(Value::Null);
    if slot.is_null() {
        *slot = empty;
    }
    slot
}
