//! Versions and ranges, as Helm reads them.
