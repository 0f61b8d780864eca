//! The part of a chart that its values are checked with.

use fitout_core::schema;

use super::Files;
use crate::error::Result;
use crate::limits;

const SCHEMA: &str = "values.schema.json";

impl Files {
    /// `None` if neither it nor a subchart has a schema. `packed` are its packed subcharts.
    pub(super) fn schemas(&self, packed: &[Self]) -> Result<Option<schema::Chart>> {
        let has_schema = packed.iter().chain([self]).flat_map(Self::by_chart).any(|(path, _)| path == SCHEMA);
        has_schema.then(|| self.outline(0, &mut { limits::CHART })).transpose()
    }

    fn outline(&self, depth: usize, room: &mut u64) -> Result<schema::Chart> {
        self.check_depth(depth)?;
        let (metadata, subcharts) = (self.metadata()?, self.subcharts(room)?);
        Ok(schema::Chart {
            folder: self.name().to_owned(),
            name: metadata.name,
            version: metadata.version,
            values: self.get("values.yaml").unwrap_or_default().to_vec(),
            schema: self.get(SCHEMA).filter(|bytes| !bytes.is_empty()).map(<[u8]>::to_vec),
            dependencies: self.declared_dependencies()?,
            subcharts: subcharts.iter().map(|subchart| subchart.outline(depth + 1, room)).collect::<Result<_>>()?,
        })
    }
}
