//! How an inventory stores the fields that its objects are held to.

use fitout_core::fields::FieldSet;
use fitout_core::object::{GroupKind, ObjectId};
use fitout_core::record::{Entry, Role};
use serde_json::json;

fn held_to(fields: &FieldSet) -> Entry {
    let id = ObjectId::new(GroupKind::new("", "ConfigMap"), Some("ns"), "settings");
    let mut entry = Entry::bare(&id, Role::Current);
    entry.hold_to(&id, fields.clone());
    entry
}

#[test]
fn fields_are_stored_as_the_api_server_writes_them_and_come_back_the_same() {
    let tree = json!({"f:data": {"f:a \"b\"": {}}, "f:ports": {"k:{\"port\":80}": {".": {}}}});
    let fields: FieldSet = serde_json::from_value(tree.clone()).unwrap();
    let entry = held_to(&fields);
    assert_eq!(json!(entry)["fields"], tree);
    let read: Entry = serde_json::from_str(&serde_json::to_string(&entry).unwrap()).unwrap();
    assert_eq!((&read, read.fields.unpack()), (&entry, fields));
    assert_ne!(read, held_to(&FieldSet::default()));
}

#[test]
fn no_fields_take_no_room() {
    let entry = held_to(&FieldSet::default());
    assert!(entry.fields.is_empty() && json!(entry).get("fields").is_none());
}
