//! A graph as DOT, Mermaid or SVG.

mod svg;
mod text;

use fitout_core::drawing::Style;

pub(crate) use self::svg::svg;
pub(crate) use self::text::{dot, mermaid};

const INK: &str = "#57606a";
const INFERRED: &str = "#0969da";
const CRITICAL: &str = "#cf4a00";

fn colour(style: Style) -> &'static str {
    match style {
        Style { is_critical: true, .. } => CRITICAL,
        Style { is_inferred: true, .. } => INFERRED,
        Style { .. } => INK,
    }
}
