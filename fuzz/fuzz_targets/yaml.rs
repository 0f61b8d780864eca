//! Any bytes are read or refused with a place, and what was read can be written and read again.

#![no_main]

use fitout_core::{document, manifest, yaml};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for read in yaml::read("f", bytes) {
        match read {
            Ok(document) => {
                let written = yaml::to_string(&document.value);
                let again: Result<Vec<_>, _> =
                    yaml::read("f", written.as_bytes()).map(|read| read.map(|it| it.value)).collect();
                assert_eq!(again, Ok(vec![document.value]), "written as:\n{written}");
            }
            Err(problem) => assert!(problem.place.is_some(), "{problem}"),
        }
    }
    let problems = manifest::read("f", bytes).err().unwrap_or_default();
    for problem in problems.iter().chain(&document::read("f", bytes).problems) {
        assert!(problem.place.is_some(), "{problem}");
    }
});
