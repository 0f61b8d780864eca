//! A fetched chart, for another machine.

use super::Files;
use crate::Chart;
use crate::error::{FetchError, Problem};
use crate::location::Location;

impl Chart {
    /// The files that Helm would load, dependencies included, as a `.tgz` that depends on nothing else.
    pub fn archive(&self) -> Result<Vec<u8>, FetchError> {
        Ok(Files::read(&Location::local(&self.path)?)?.pack().map_err(Problem::Cache)?)
    }
}
