//! What the engine asks of Amazon EKS. `fitout-eks` answers with the AWS SDK.

use std::fmt::Debug;
use std::sync::Arc;

use fitout_core::addon::Tags;
use fitout_core::conflict::Mode;
use fitout_core::eks::{EksError, Listing, Live, Location, PodRoles, Wanted};
use fitout_core::issue::Issue;
use fitout_core::version::Version;
use futures::future::BoxFuture;
use jiff::Timestamp;
use serde_json::{Map, Value};

pub type Answer<'a, T> = BoxFuture<'a, Result<T, EksError>>;

pub trait Aws: Debug + Send + Sync {
    /// Sends no request.
    fn eks(&self, location: Location, identity: Identity) -> Arc<dyn Eks>;
}

/// Who calls AWS, or assumes the location's role.
pub struct Identity {
    /// In place of the process's own credentials.
    pub key: Option<Key>,
    /// What CloudTrail shows as the name of a role's session.
    pub session: String,
}

pub struct Key {
    pub id: String,
    pub secret: String,
    pub token: Option<String>,
}

/// One cluster's part of the EKS API.
pub trait Eks: Debug + Send + Sync {
    fn location(&self) -> &Location;
    fn cluster(&self) -> Answer<'_, Endpoint>;
    /// A bearer token for the cluster's API server, and when it expires.
    fn token(&self) -> Answer<'_, (String, Timestamp)>;
    /// The catalog, or one add-on of it, for a Kubernetes version like `1.33`.
    fn listings<'a>(&'a self, name: Option<&'a str>, kubernetes: &'a str) -> Answer<'a, Vec<Listing>>;
    fn schema<'a>(&'a self, name: &'a str, version: &'a Version) -> Answer<'a, Option<Map<String, Value>>>;
    fn addon<'a>(&'a self, name: &'a str) -> Answer<'a, Option<Live>>;
    fn pod_roles<'a>(&'a self, live: &'a Live) -> Answer<'a, PodRoles>;
    /// Returns its ARN.
    fn create<'a>(&'a self, wanted: &'a Wanted, mode: Mode, token: &'a str) -> Answer<'a, Option<String>>;
    /// Returns the update's ID.
    fn update<'a>(&'a self, wanted: &'a Wanted, live: &'a Live, mode: Mode, token: &'a str) -> Answer<'a, String>;
    fn update_state<'a>(&'a self, name: &'a str, id: &'a str) -> Answer<'a, UpdateState>;
    /// With `preserve`, what it installed goes on running. One that is gone already is no error.
    fn delete<'a>(&'a self, name: &'a str, preserve: bool) -> Answer<'a, ()>;
    fn tag<'a>(&'a self, arn: &'a str, tags: &'a Tags) -> Answer<'a, ()>;
    fn untag<'a>(&'a self, arn: &'a str, keys: &'a [String]) -> Answer<'a, ()>;
}

/// A cluster's API server.
pub struct Endpoint {
    pub arn: String,
    pub server: String,
    /// PEM, in base64.
    pub authority: String,
    /// Like `1.33`.
    pub kubernetes: String,
}

pub enum UpdateState {
    Underway,
    Done,
    Failed(Vec<Issue>),
}
