//! The input is a range, a line break and a version.

#![no_main]

use fitout_core::version::{Range, Version};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (range, version) = text.split_once('\n').unwrap_or((text, "1.2.3"));
    let (Ok(range), Ok(version)) = (range.parse::<Range>(), version.parse::<Version>()) else { return };
    let parse = |text: String| text.parse::<Range>().unwrap_or_else(|_| panic!("`{text}` is a range"));
    let is_inside = range.contains(&version);
    assert_eq!(parse(range.to_string()).contains(&version), is_inside);
    assert_eq!(parse(format!("{range} || {range}")).contains(&version), is_inside);
    assert!(parse(format!("{range} || ={version}")).contains(&version));
    assert!(!parse(format!("<{version}")).contains(&version));
});
