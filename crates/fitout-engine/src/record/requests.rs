//! Request tokens: a repeated request gets the first one's answer, and changes nothing.

use fitout_core::diagnostic::Diagnostic;
use fitout_core::digest::Digest;
use fitout_core::json::Lenient;
use fitout_core::report::Report;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{KIND, PREFIX, Packed, Records};
use crate::cluster::{Call, Query, View, call, found};
use crate::error::{Error, Part};

/// As long as Amazon EKS honours a token.
const LIFETIME: SignedDuration = SignedDuration::from_hours(24);

/// A token, bound to the input that it first came with.
pub(crate) struct Request {
    name: String,
    input: Digest,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    input: Digest,
    at: Timestamp,
    /// Absent while the first run is under way, and if it was interrupted.
    report: Option<Report>,
}

fn is_fresh(at: Timestamp) -> bool {
    Timestamp::now().duration_since(at) < LIFETIME
}

impl Request {
    pub(crate) fn new(token: &str, input: Digest) -> Self {
        Self { name: format!("{PREFIX}request-token.{}", Digest::of(&token).as_str()), input }
    }

    /// The first result for this token, if it has one.
    pub(crate) async fn recall(&self, records: &Records) -> Result<Option<Report>, Error> {
        let Some(bytes) = records.read_secret(&self.name).await? else { return Ok(None) };
        let damaged = || Error::Damaged {
            part: Part::Request,
            record: format!("Secret {}/{}", records.namespace, self.name),
            what: "it cannot be read".to_owned(),
        };
        match Packed(bytes).unpack::<Stored>().ok_or_else(damaged)? {
            Stored { at, .. } if !is_fresh(at) => Ok(None),
            Stored { input, report, .. } if input == self.input => Ok(report),
            Stored { at, .. } => {
                let problem = Diagnostic::new(format!("this request token was used at {at:.0}, with other input"));
                Err(problem.hint("give each change a token of its own").into())
            }
        }
    }

    pub(crate) async fn remember(&self, records: &Records, report: Option<&Report>) -> Result<(), Error> {
        let stored = Stored { input: self.input.clone(), at: Timestamp::now(), report: report.cloned() };
        Ok(records.write_secret(self.name.clone(), &json!({KIND: "request"}), &Packed::new(&stored).0).await?)
    }

    pub(crate) async fn forget_expired(records: &Records) -> Result<(), Error> {
        let query = Query::new(records.collection("secrets"), View::Metadata).labels(format!("{KIND}=request"));
        for request in query.list(&records.cluster).await?.iter() {
            let written = request.value()["metadata"]["managedFields"][0]["time"].text().parse();
            if written.is_ok_and(|at| !is_fresh(at)) {
                let path = call::member(&records.collection("secrets"), &request.identity().name);
                found(records.cluster.send(Call::delete(path, &json!({}))).await)?;
            }
        }
        Ok(())
    }
}
