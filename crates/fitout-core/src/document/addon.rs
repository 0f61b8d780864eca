//! The reader of `Addon`.

use serde_json::{Map, Value};

use super::field::{Field, boolean, list, parsed, text, values, word};
use super::record::record;
use super::{eks, embedded, header, lock, names, patches, requires, site, source};
use crate::addon::{
    Addon, DeletionPolicy, HealthRule, IgnoreFields, LONGEST_RELEASE_NAME, Metadata, NamespaceMetadata, OnFailure,
    OnImmutableChange, ResolveConflicts, Spec,
};
use crate::identity::{RoleName, RoleRef};
use crate::object::ApiName;
use crate::source::Content;
use crate::values_from::{Holder, ValuesFrom, Whence};

pub(super) fn addon(field: &Field) -> Option<Addon> {
    let ((name, labels), spec) =
        header::document(field, "Addon", parsed, ("{source: {chart: {path: ./chart}}}", spec))?;
    let addon = Addon { metadata: Metadata { name, labels }, spec, origin: None, setting: Default::default() };
    if matches!(addon.spec.source.content, Content::Chart(_)) && addon.release_name().len() > LONGEST_RELEASE_NAME {
        let holder = field.node.get(if addon.spec.name.is_some() { "spec" } else { "metadata" });
        let at = holder.and_then(|holder| holder.get("name")).map_or(field.at, |name| name.at);
        let message = format!("the release name is longer than Helm's limit of {LONGEST_RELEASE_NAME} characters");
        field.notes.report(at, message, "set a shorter one in `spec.name`");
    }
    Some(addon)
}

fn spec(field: &Field) -> Option<Spec> {
    record(field, "{source: {chart: {path: ./chart}}}", |fields| {
        fields.exclude("values", "configurationValues");
        fields.exclude("serviceAccountRoleARN", "serviceAccountRoleRef");
        fields.exclude("clusterName", "clusters");
        fields.exclude("clusterRef", "clusters");
        fields.exclude("clusterName", "clusterRef");
        Some(Spec {
            name: fields.optional("name", names::release_name),
            namespace: fields.optional("namespace", names::namespace),
            namespace_metadata: fields.optional("namespaceMetadata", namespace_metadata),
            version: fields.optional("version", parsed),
            enabled: fields.optional("enabled", boolean),
            values_files: fields.optional("valuesFiles", list(parsed)).unwrap_or_default(),
            values_from: fields.optional("valuesFrom", list(values_from)).unwrap_or_default(),
            values: fields
                .optional("values", values)
                .or(fields.optional("configurationValues", packed_values))
                .unwrap_or_default(),
            patches: fields.optional("patches", list(patches::patch)).unwrap_or_default(),
            provides: fields.optional("provides", list(names::capability)).unwrap_or_default(),
            provides_apis: fields.optional("providesAPIs", list(provided_api)).unwrap_or_default(),
            requires: fields.optional("requires", list(requires::requirement)).unwrap_or_default(),
            health: fields.optional("health", list(health_rule)).unwrap_or_default(),
            timeout: fields.optional("timeout", parsed),
            on_failure: fields.optional("onFailure", |field| {
                word(field, &[("Stop", OnFailure::Stop), ("Rollback", OnFailure::Rollback)])
            }),
            resolve_conflicts: fields.optional("resolveConflicts", resolve_conflicts),
            ignore_fields: fields.optional("ignoreFields", list(ignore_fields)).unwrap_or_default(),
            on_immutable_change: fields.optional("onImmutableChange", |field| {
                word(field, &[("Fail", OnImmutableChange::Fail), ("Replace", OnImmutableChange::Replace)])
            }),
            adopt: fields.optional("adopt", boolean).unwrap_or_default(),
            config_ref: fields.optional("configRef", names::object_name),
            service_account_role_arn: fields.optional("serviceAccountRoleARN", parsed),
            service_account_role_ref: fields.optional("serviceAccountRoleRef", role_ref),
            pod_identity_associations: fields.optional("podIdentityAssociations", eks::pod_identities),
            client_request_token: fields.optional("clientRequestToken", eks::request_token),
            tags: fields.optional("tags", names::tags).unwrap_or_default(),
            hosted: fields.optional("hosted", boolean),
            hub_access: fields.optional("hubAccess", boolean).unwrap_or_default(),
            cluster_name: fields.optional("clusterName", names::object_name),
            clusters: fields.optional("clusters", site::clusters),
            cluster_ref: fields.optional("clusterRef", site::cluster_ref),
            suspend: fields.optional("suspend", boolean).unwrap_or_default(),
            deletion_policy: fields.optional("deletionPolicy", |field| {
                word(field, &[("Delete", DeletionPolicy::Delete), ("Retain", DeletionPolicy::Retain)])
            }),
            take_over: fields.optional("takeOver", boolean).unwrap_or_default(),
            files: fields.optional("files", source::files).unwrap_or_default(),
            pins: fields.optional("pins", lock::addon_pins),
            // Last, because of its `?`.
            source: fields.required("source", "{chart: {path: ./chart}}", source::source)?,
        })
    })
    .inspect(|spec| eks::check_fit(field, spec))
}

fn packed_values(field: &Field) -> Option<Map<String, Value>> {
    embedded::read(field, values)
}

pub(super) fn role_ref(field: &Field) -> Option<RoleRef> {
    let name = |field: &Field| {
        record(field, "{name: external-dns}", |fields| {
            let namespace = fields.optional("namespace", names::namespace);
            Some(RoleName { namespace, name: fields.required("name", "external-dns", names::object_name)? })
        })
    };
    record(field, "{from: {name: external-dns}}", |fields| {
        Some(RoleRef { from: fields.required("from", "{name: external-dns}", name)? })
    })
}

fn namespace_metadata(field: &Field) -> Option<NamespaceMetadata> {
    record(field, "{labels: {istio-injection: enabled}}", |fields| {
        Some(NamespaceMetadata {
            labels: fields.optional("labels", names::labels).unwrap_or_default(),
            annotations: fields.optional("annotations", names::annotations).unwrap_or_default(),
        })
    })
}

fn values_from(field: &Field) -> Option<ValuesFrom> {
    const HOLDERS: [(&str, Holder); 2] = [("Secret", Holder::Secret), ("ConfigMap", Holder::ConfigMap)];
    record(field, "{kind: Secret, name: database, key: password, targetPath: auth.password}", |fields| {
        let kind = fields.required("kind", "Secret", |field| word(field, &HOLDERS));
        let name = fields.required("name", "database", names::object_name);
        let from = fields.optional("from", |field| word(field, &[("cluster", Whence::Cluster), ("hub", Whence::Hub)]));
        Some(ValuesFrom {
            from,
            namespace: fields.optional("namespace", |field| match from {
                Some(Whence::Hub) => {
                    field.fail("cannot go with `from: hub`", "a hub reads only what is beside the Addon")
                }
                _ => names::namespace(field),
            }),
            key: fields.optional("key", text),
            target_path: fields.optional("targetPath", parsed),
            optional: fields.optional("optional", boolean).unwrap_or_default(),
            kind: kind?,
            name: name?,
        })
    })
}

fn resolve_conflicts(field: &Field) -> Option<ResolveConflicts> {
    if field.node.entries().is_none() {
        return parsed(field).map(|mode| ResolveConflicts { on_create: mode, on_update: mode });
    }
    record(field, "{onCreate: Overwrite, onUpdate: Preserve}", |fields| {
        Some(ResolveConflicts {
            on_create: fields.optional("onCreate", parsed).unwrap_or_default(),
            on_update: fields.optional("onUpdate", parsed).unwrap_or_default(),
        })
    })
}

fn ignore_fields(field: &Field) -> Option<IgnoreFields> {
    record(field, "{kind: Deployment, name: web, paths: [.spec.replicas]}", |fields| {
        let (kind, name) = (fields.optional("kind", names::kind), fields.optional("name", text));
        Some(IgnoreFields { kind, name, paths: fields.required("paths", "[.spec.replicas]", list(parsed))? })
    })
}

pub(super) fn provided_api(field: &Field) -> Option<ApiName> {
    let api: ApiName = parsed(field)?;
    match api.kind {
        Some(_) => Some(api),
        None => field.fail("names no kind", format!("add the kind, like `{api}/Widget`")),
    }
}

fn health_rule(field: &Field) -> Option<HealthRule> {
    record(field, "{kind: Service, name: traefik, skip: true}", |fields| {
        let kind = fields.required("kind", "Service", names::kind);
        let name = fields.optional("name", text);
        let (ready, skip) = fields.one_of(
            "give either a CEL expression, like `ready: status.phase == 'Ready'`, or `skip: true`",
            &[
                |fields| Some((Some(fields.optional("ready", parsed)?), false)),
                |fields| Some((None, fields.optional("skip", boolean)?)),
            ],
        )?;
        Some(HealthRule { kind: kind?, name, ready, skip })
    })
}
