//! Changing what is installed, on clusters that people and controllers also edit.

#![allow(clippy::unwrap_used)]

mod adoption;
mod conflicts;
mod data_safety;
mod health;
mod history;
mod plan;
mod rewrites;
mod seeded;
mod stacks;
#[path = "../support/mod.rs"]
mod support;

use support::Scene;

impl Scene {
    /// Neither `plan` nor `apply` finds anything to do.
    #[track_caller]
    fn assert_at_rest(&self, flags: &str) {
        let writes = self.writes_during(|| {
            self.fitout(&format!("plan . --exit-code {flags}")).ok().says("No changes");
            self.fitout(&format!("apply . {flags}")).ok();
        });
        assert_eq!(writes, [""; 0]);
    }

    /// Writes to anything but Fitout's own records and lock.
    fn object_writes(&self, action: impl FnOnce()) -> Vec<String> {
        self.writes_during(action).into_iter().filter(|write| !write.contains("-state/")).collect()
    }

    fn patch(&self, object: &str, manager: &str, patch: &str) {
        self.kubectl(&format!("patch {object} --field-manager {manager} -p '{patch}'"));
    }

    fn uid(&self, object: &str) -> String {
        self.get(object)["metadata"]["uid"].as_str().unwrap().to_owned()
    }

    fn pods(&self) -> String {
        self.kubectl("get pods -o jsonpath={.items[*].metadata.uid}")
    }
}
