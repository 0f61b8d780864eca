//! The `Addon` objects of AWS Controllers for Kubernetes, as add-ons that Amazon EKS manages.

mod addon;
mod clusters;

use std::collections::HashMap;

use self::clusters::Clusters;
use super::text::FirstCome;
use super::{Field, File, Import, Outcome, Record, Tool};

const EKS: &str = "eks.services.k8s.aws";
const IAM: &str = "iam.services.k8s.aws";
/// What ACK's annotations start with.
const PREFIX: &str = "services.k8s.aws/";

pub fn import(files: &[File]) -> Outcome {
    let mut import = Import::new(Tool::Ack);
    let records = import.read_plain(files)?;
    let addons: Vec<_> = records.iter().filter(|record| record.is(EKS, "Addon")).collect();
    if addons.is_empty() {
        import.lacks("Addon of ACK", "give the output of `kubectl get addons.eks.services.k8s.aws -A -o yaml`");
    }
    let mut context = Context {
        objects: records.iter().map(|record| ((record.group(), record.kind(), record.id()), record)).collect(),
        clusters: Clusters::default(),
        names: FirstCome::default(),
        seen: HashMap::new(),
    };
    for document in addons.into_iter().filter_map(|record| addon::read(record, &mut context)) {
        import.add(document);
    }
    context.clusters.notes().into_iter().for_each(|note| import.note(note));
    context.clusters.documents.into_iter().for_each(|document| import.add(document));
    import.finish()
}

/// A group, a kind, a namespace and a name.
type Id<'a> = (&'a str, &'a str, (&'a str, &'a str));

struct Context<'a> {
    objects: HashMap<Id<'a>, &'a Record>,
    clusters: Clusters,
    names: FirstCome,
    /// The Addons so far, by their Cluster and their name in EKS.
    seen: HashMap<(String, String), &'a Record>,
}

/// `{from: {name, namespace}}`
struct Reference {
    name: String,
    /// The referring object's own, unless it names one. It is empty if neither has one.
    namespace: String,
}

impl Reference {
    fn read(field: &Field, holder: &Record) -> Option<Self> {
        let namespace = field.text_at("from.namespace").filter(|namespace| !namespace.is_empty());
        let name = field.required("from.name", "prod")?.text()?;
        Some(Self { name, namespace: namespace.unwrap_or_else(|| holder.id().0.to_owned()) })
    }
}

impl Context<'_> {
    fn find(&self, group: &str, kind: &str, reference: &Reference) -> Option<Record> {
        self.objects.get(&(group, kind, (&*reference.namespace, &*reference.name))).map(|it| (*it).clone())
    }

    /// An annotation of the Namespace that `record` is in.
    fn inherited(&self, record: &Record, key: &str) -> Option<Field> {
        let namespace = self.objects.get(&("", "Namespace", ("", record.id().0)))?;
        namespace.take();
        namespace.annotation(key)
    }
}

fn annotation(record: &Record, name: &str) -> Option<Field> {
    record.annotation(&format!("{PREFIX}{name}"))
}
