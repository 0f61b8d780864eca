//! A user with a home folder and an environment of their own.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use fitout_core::source::Source;
use fitout_sources::{Chart, Content, FetchError, Fetched, Fetcher, Logins};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::servers::{PASSWORD, Server, USER, ca_bundle};

pub(crate) struct User {
    home: TempDir,
    variables: Vec<(&'static str, String)>,
}

impl User {
    pub(crate) fn new() -> Self {
        let home = TempDir::new().unwrap();
        let folder = home.path().display();
        let variables = vec![
            ("HOME", folder.to_string()),
            ("XDG_CONFIG_HOME", format!("{folder}/.config")),
            ("PATH", format!("{folder}/bin:{}", std::env::var("PATH").unwrap())),
            ("GIT_CONFIG_NOSYSTEM", "1".to_owned()),
        ];
        Self { home, variables }
    }

    pub(crate) fn set(&mut self, name: &'static str, value: impl ToString) {
        self.variables.push((name, value.to_string()));
    }

    pub(crate) fn path(&self, relative: &str) -> PathBuf {
        self.home.path().canonicalize().unwrap().join(relative)
    }

    pub(crate) fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub(crate) fn link(&self, relative: &str, target: &str) {
        symlink(target, self.path(relative)).unwrap();
    }

    /// Puts a shell script on the user's `PATH`.
    pub(crate) fn install(&self, program: &str, script: &str) {
        let source = self.write(&format!("bin/{program}.sh"), format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(&source, fs::Permissions::from_mode(0o755)).unwrap();
        // A file that this process wrote may be open in another test's fork, and so be too busy to run.
        let copied = std::process::Command::new("cp").arg(&source).arg(source.with_extension("")).status();
        assert!(copied.unwrap().success());
    }

    /// Writes a `Chart.yaml` that ends with `more`.
    pub(crate) fn write_chart(&self, folder: &str, version: &str, more: &str) {
        let name = folder.rsplit('/').next().unwrap();
        self.write(
            &format!("{folder}/Chart.yaml"),
            format!("apiVersion: v2\nname: {name}\nversion: {version}\n{more}"),
        );
    }

    /// What `helm repo add private` leaves, with these fields changed.
    pub(crate) fn add_repository(&self, server: &Server, changes: Value) {
        let mut entry = json!({
            "name": "private", "url": server.repository(), "username": USER, "password": PASSWORD,
            "caFile": "", "certFile": "", "keyFile": "", "insecure_skip_tls_verify": false, "pass_credentials_all": false,
        });
        entry.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        self.write(".config/helm/repositories.yaml", format!("apiVersion: \"\"\nrepositories:\n- {entry}\n"));
    }

    pub(crate) fn fetcher(&self) -> Fetcher {
        Fetcher::new(self.path("cache"), Logins::from_vars(self.variables.clone()))
    }

    /// For a tenant of a hub that runs as this user.
    pub(crate) fn tenant_fetcher(&self) -> Fetcher {
        Fetcher::new(self.path("tenant"), Logins::from_vars(self.variables.clone()).for_tenant())
    }

    /// One run.
    pub(crate) async fn fetch(&self, source: &Source) -> Result<Fetched, FetchError> {
        self.fetcher().fetch(source, &self.path("")).await
    }

    pub(crate) async fn chart(&self, source: &Source) -> Chart {
        match self.fetch(source).await.unwrap().content {
            Content::Chart(chart) => chart,
            other => panic!("not a chart: {other:?}"),
        }
    }

    /// The manifests' text, joined.
    pub(crate) async fn text(&self, source: &Source) -> String {
        match self.fetch(source).await.unwrap().content {
            Content::Manifests(files) => files.into_iter().map(|file| String::from_utf8(file.bytes).unwrap()).collect(),
            other => panic!("not manifests: {other:?}"),
        }
    }

    /// Expects the source to be at fault, with `expected` in the message or hint.
    pub(crate) async fn assert_invalid(&self, source: &Source, expected: &str) {
        self.assert_fails(source, true, expected).await;
    }

    /// Expects network or login trouble, with `expected` in the message or hint.
    pub(crate) async fn assert_trouble(&self, source: &Source, expected: &str) {
        self.assert_fails(source, false, expected).await;
    }

    async fn assert_fails(&self, source: &Source, invalid_input: bool, expected: &str) {
        assert_error(&self.fetch(source).await.unwrap_err(), invalid_input, expected);
    }
}

#[track_caller]
pub(crate) fn assert_error(error: &FetchError, invalid_input: bool, expected: &str) {
    let text = format!("{error}\n{}", error.hint().unwrap_or_default());
    assert!(text.contains(expected), "no `{expected}` in: {text}");
    assert_eq!(error.is_invalid_input(), invalid_input, "{text}");
    // Every password and token in these tests starts so.
    assert!(!format!("{text}{error:?}").contains("s3cret"), "a secret is in: {error:?}");
}

/// A source that trusts the test servers.
pub(crate) fn source(value: Value) -> Source {
    Source { ca_bundle: Some(ca_bundle()), ..serde_json::from_value(value).unwrap() }
}

pub(crate) fn local_chart(path: &str) -> Source {
    source(json!({"chart": {"path": path}}))
}

pub(crate) fn remote_chart(repo: &str, name: &str, version: &str) -> Source {
    source(json!({"chart": {"repo": repo, "name": name, "version": version}}))
}
