//! The reader of `spec.source`.

use std::path::{Component, Path};

use super::field::{Field, checked, parsed, text};
use super::names;
use super::record::record;
use super::suggest::either;
use crate::paths::is_plain;
use crate::source::{Chart, Content, Files, Git, Manifests, SecretRef, Source};
use crate::version::Range;

pub(super) const OCI_SCHEMES: [&str; 2] = ["oci://", "oci+http://"];

pub(super) fn source(field: &Field) -> Option<Source> {
    let source = record(field, "{chart: {path: ./chart}}", |fields| {
        Some(Source {
            git: fields.optional("git", git),
            ca_bundle: fields.optional("caBundle", certificates),
            secret_ref: fields.optional("secretRef", |field| {
                record(field, "{name: registry-login}", |fields| {
                    Some(SecretRef { name: fields.required("name", "registry-login", names::object_name)? })
                })
            }),
            content: fields.one_of(
                "give exactly one source, like `chart: {path: ./chart}`; `git` goes beside it",
                &[
                    |fields| fields.optional("chart", chart).map(Content::Chart),
                    |fields| fields.optional("kustomize", kustomize),
                    |fields| fields.optional("manifests", manifests).map(Content::Manifests),
                    |fields| fields.optional("catalog", catalog),
                    |fields| fields.optional("component", parsed).map(Content::Component),
                    |fields| fields.optional("eks", super::eks::source).map(Content::Eks),
                ],
            )?,
        })
    })?;
    match (&source.git, source.path()) {
        (Some(_), None) => {
            field.fail("has `git` but no `path`", "give the `path` inside the repository, or remove `git`")
        }
        (Some(_), Some(path)) => check_inside(field, path).map(|()| source),
        _ => Some(source),
    }
}

pub(super) fn check_inside(field: &Field, path: &Path) -> Option<()> {
    let hint = "write it from the repository's root, like `charts/app`";
    if stays_inside(path) { Some(()) } else { field.fail("has a `path` outside its `git` repository", hint) }
}

pub(super) fn files(field: &Field) -> Option<Files> {
    names::keyed(field, "{chart: DIGEST}", (is_plain, "leave this field to `fitout push`"), parsed)
}

fn catalog(field: &Field) -> Option<Content> {
    record(field, "{name: cert-manager, version: \">=1.14\"}", |fields| {
        let version = fields.optional("version", parsed);
        Some(Content::Catalog { version, name: fields.required("name", "cert-manager", parsed)? })
    })
}

fn chart(field: &Field) -> Option<Chart> {
    record(field, "{path: ./chart}", |fields| {
        fields.one_of(
            "give either `path`, or `repo` with `name` and `version`",
            &[
                |fields| Some(Chart::Path { path: fields.optional("path", parsed)? }),
                |fields| {
                    let repo = fields.required("repo", "https://traefik.github.io/charts", |field| {
                        url(field, &[["https://", "http://"], OCI_SCHEMES].concat())
                    });
                    let name = fields.required("name", "traefik", text);
                    let version = fields.required("version", "1.2.3", parsed::<Range>);
                    Some(Chart::Repository { repo: repo?, name: name?, version: version?.into() })
                },
            ],
        )
    })
}

fn kustomize(field: &Field) -> Option<Content> {
    record(field, "{path: ./overlay}", |fields| {
        Some(Content::Kustomize { path: fields.required("path", "./overlay", parsed)? })
    })
}

fn manifests(field: &Field) -> Option<Manifests> {
    record(field, "{path: ./manifests}", |fields| {
        fields.one_of(
            "give one of `path`, `url` with `sha256`, and `inline`",
            &[
                |fields| Some(Manifests::Path { path: fields.optional("path", parsed)? }),
                |fields| {
                    let url = fields.required("url", "https://example.com/install.yaml", |field| {
                        url(field, &["https://", "http://"])
                    });
                    let sha256 = fields.required("sha256", "<what sha256sum prints for the file>", sha256);
                    Some(Manifests::Url { url: url?, sha256: sha256? })
                },
                |fields| Some(Manifests::Inline { inline: fields.optional("inline", inline)? }),
            ],
        )
    })
}

fn inline(field: &Field) -> Option<String> {
    match field.node.text() {
        Some(_) => text(field),
        None => field.mismatch("a string", "write `inline: |`, and indent the manifests below it"),
    }
}

pub(super) fn git(field: &Field) -> Option<Git> {
    // Git would take a leading dash for an option.
    let is_argument = |text: &str| !text.starts_with('-') && !text.contains(char::is_control);
    record(field, "{url: https://example.com/repo.git, ref: main}", |fields| {
        let url = fields.required("url", "https://example.com/repo.git", |field| match field.node.text() {
            Some(text) if text.contains("://") => url(field, &["https://", "http://", "ssh://", "git://", "file://"]),
            _ => checked(field, is_argument, "write it as for `git clone`, like `git@example.com:team/repo.git`"),
        });
        let reference = fields.optional("ref", |field| {
            checked(field, |text| is_argument(text) && !text.contains(' '), "name a branch, a tag or a commit")
        });
        Some(Git { url: url?, reference })
    })
}

/// The error does not show the URL, which may hold a password.
pub(super) fn url(field: &Field, schemes: &[&str]) -> Option<String> {
    checked(field, |text| is_url(text, schemes), &format!("write a URL that starts with {}", either(schemes)))
}

pub(super) fn is_url(text: &str, schemes: &[&str]) -> bool {
    schemes.iter().any(|scheme| text.strip_prefix(scheme).is_some_and(|rest| !rest.is_empty()))
        && !text.contains(char::is_whitespace)
}

fn sha256(field: &Field) -> Option<String> {
    let text = text(field)?.to_ascii_lowercase();
    let digits = text.strip_prefix("sha256:").unwrap_or(&text);
    if digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Some(digits.to_owned());
    }
    field.fail("is not valid", "write the 64 hex digits that `sha256sum` prints for the file")
}

pub(super) fn certificates(field: &Field) -> Option<String> {
    let rule = "give the certificates themselves, as PEM text from `-----BEGIN CERTIFICATE-----` on";
    checked(field, |text| text.contains("-----BEGIN CERTIFICATE-----"), rule)
}

fn stays_inside(path: &Path) -> bool {
    let depth = path.components().try_fold(0_usize, |depth, component| match component {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        Component::RootDir | Component::Prefix(_) => None,
    });
    depth.is_some()
}
