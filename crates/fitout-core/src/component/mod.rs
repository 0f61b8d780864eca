//! Built-in components: add-ons whose objects Fitout writes itself, from typed values.

mod agent;
mod controller_manager;
mod needs;

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::needs::needed_secrets;
use crate::addon::Addon;
use crate::apis::Apis;
use crate::config::Config;
use crate::diagnostic::did_you_mean;
use crate::object::Object;
use crate::schema::{Fault, Path, Schema, Violation};
use crate::version::Version;

/// A component that is built into Fitout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Component {
    Agent,
    KubeControllerManager,
}

/// All that a component knows beside its values. It is rendered again when any of this changes.
#[derive(Serialize)]
pub struct Context<'a> {
    /// Only its name, release name, namespace and `setting` count.
    #[serde(serialize_with = "identity")]
    pub addon: &'a Addon,
    /// The name of its Cluster.
    pub cluster: Option<&'a str>,
    pub config: &'a Config,
    /// That of the managed cluster.
    pub kubernetes: &'a Version,
    /// Those of the component's optional APIs that are served where its pods run.
    pub served: BTreeSet<&'static str>,
}

type Rendered = Result<Vec<Value>, Vec<Violation>>;

/// A component's values, which know what they come to.
trait Blueprint: DeserializeOwned + JsonSchema {
    /// The APIs that it uses only where they exist, as `group/version/Kind`.
    const OPTIONAL_APIS: &[&str] = &[];
    /// In place of the usual one, where the user gives none.
    const TIMEOUT: Option<Duration> = None;

    /// The values have met the schema.
    fn objects(self, context: &Context) -> Rendered;
}

/// A [`Blueprint`] without its type.
struct Recipe {
    name: &'static str,
    optional_apis: &'static [&'static str],
    timeout: Option<Duration>,
    schema: fn() -> Value,
    objects: fn(Value, &Context) -> Rendered,
}

impl Component {
    pub const ALL: &[Self] = &[Self::Agent, Self::KubeControllerManager];

    fn recipe(self) -> Recipe {
        match self {
            Self::Agent => Recipe::of::<agent::Values>("agent"),
            Self::KubeControllerManager => Recipe::of::<controller_manager::Values>("kube-controller-manager"),
        }
    }

    pub fn name(self) -> &'static str {
        self.recipe().name
    }

    pub(crate) fn timeout(self) -> Option<Duration> {
        self.recipe().timeout
    }

    /// The JSON Schema of its values.
    pub fn schema(self) -> Value {
        (self.recipe().schema)()
    }

    /// For [`Context::served`].
    pub fn served_by(self, apis: &Apis) -> BTreeSet<&'static str> {
        let optional = self.recipe().optional_apis.iter().copied();
        optional.filter(|name| name.parse().is_ok_and(|api| apis.serves(&api))).collect()
    }

    /// As for a chart, a null takes back what an earlier layer of the values has set.
    pub fn render(self, mut values: Map<String, Value>, context: &Context) -> Result<Vec<Object>, BTreeSet<Violation>> {
        drop_nulls(&mut values);
        let values = Value::Object(values);
        let violations = Schema::of_entry(&self.schema()).and_then(|schema| schema.check(&values));
        let violations = violations.map_err(|flaw| [unusable(flaw.problem)])?;
        if !violations.is_empty() {
            return Err(violations);
        }
        let bodies = (self.recipe().objects)(values, context).map_err(BTreeSet::from_iter)?;
        bodies.iter().map(|body| Object::new(body).map_err(|error| [unusable(error)].into())).collect()
    }
}

impl Recipe {
    fn of<B: Blueprint>(name: &'static str) -> Self {
        Self {
            name,
            optional_apis: B::OPTIONAL_APIS,
            timeout: B::TIMEOUT,
            schema: || {
                let settings = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
                settings.into_generator().into_root_schema_for::<B>().to_value()
            },
            objects: |values, context| B::deserialize(values).map_err(|error| vec![unusable(error)])?.objects(context),
        }
    }
}

/// Refuses the value at `path`, whose keys are joined by dots. `problem` continues a sentence that starts with it.
fn refusal(path: &str, problem: impl Into<String>, hint: impl Into<String>) -> Violation {
    let path = path.split('.').fold(Path::default(), |path, key| path.key(key));
    Violation { path, problem: problem.into(), hint: Some(hint.into()), fault: Fault::Combination }
}

fn unusable(reason: impl fmt::Display) -> Violation {
    let problem = format!("cannot be used: {reason}");
    Violation { path: Path::default(), problem, hint: None, fault: Fault::Combination }
}

fn drop_nulls(values: &mut Map<String, Value>) {
    values.retain(|_, value| !value.is_null());
    values.values_mut().filter_map(Value::as_object_mut).for_each(drop_nulls);
}

fn identity<S: serde::Serializer>(addon: &&Addon, serializer: S) -> Result<S::Ok, S::Error> {
    (addon.name(), addon.release_name(), addon.namespace(), &addon.setting).serialize(serializer)
}

impl std::str::FromStr for Component {
    /// A hint.
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::ALL.iter().copied().find(|it| it.name() == text).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|it| it.name()).collect();
            did_you_mean(text, names.iter().copied()).unwrap_or_else(|| format!("write `{}`", names.join("` or `")))
        })
    }
}
