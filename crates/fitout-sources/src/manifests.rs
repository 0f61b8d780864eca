//! Plain manifests: from a path, a URL or the Addon itself.

use std::path::Path;

use fitout_core::paths::{is_hidden, is_yaml_or_json};

use crate::cache::Cache;
use crate::error::{Problem, Result};
use crate::http::{self, Access, Http, Request, Tls};
use crate::location::Location;
use crate::tasks::blocking;
use crate::{Content, Fetched, ManifestFile, digest, limits, redact};

pub(crate) fn read(location: &Location) -> Result<Fetched> {
    if !location.path().is_dir() {
        return Ok(single(location.to_string(), location.read(limits::MANIFEST_FILE)?));
    }
    let found = location.walk(limits::MANIFEST_FOLDER, is_wanted)?;
    if found.is_empty() {
        return Err(Problem::NoManifests { path: location.to_string() }.into());
    }
    let files = found
        .iter()
        .map(|file| {
            Ok(ManifestFile { name: file.location.to_string(), bytes: file.location.read(limits::MANIFEST_FILE)? })
        })
        .collect::<Result<Vec<_>>>()?;
    let digest =
        digest::of_parts(found.iter().zip(&files).flat_map(|(found, file)| [found.name.as_bytes(), &file.bytes]));
    Ok(Fetched::new(digest, Content::Manifests(files)))
}

pub(crate) fn inline(text: &str) -> Result<Fetched> {
    if text.len() as u64 > limits::MANIFEST_FILE {
        return Err(Problem::TooLarge { what: "`inline`".to_owned(), limit: limits::MANIFEST_FILE }.into());
    }
    Ok(single("inline".to_owned(), text.into()))
}

pub(crate) async fn download(
    http: &Http,
    cache: &Cache,
    url: &str,
    sha256: &str,
    ca_bundle: Option<&str>,
) -> Result<Fetched> {
    let mut url = http::parse_url(url)?;
    let login = http.login(&mut url)?;
    let access = Access::new(&url, Tls::trusting(ca_bundle), login);
    let name = redact::url(&url);
    let (cache, sha256) = (cache.clone(), sha256.to_owned());

    let cached = {
        let (cache, sha256) = (cache.clone(), sha256.clone());
        blocking(move || fs_err::read(cache.file(&sha256)?).ok()).await
    };
    let bytes = match cached {
        Some(bytes) => bytes,
        None => {
            let response = http.send(Request::get(&url, limits::MANIFEST_FILE), &access).await?;
            let advice = http.logins.advice("a private file needs `user:password@` or a token in its `url`");
            let bytes = response.into_body(&advice)?;
            blocking(move || {
                digest::verify(&url, &bytes, &sha256)?;
                cache.store_file(&bytes, None).map(|_| bytes)
            })
            .await?
        }
    };
    Ok(single(name, bytes))
}

fn single(name: String, bytes: Vec<u8>) -> Fetched {
    Fetched::new(digest::of(&bytes), Content::Manifests(vec![ManifestFile { name, bytes }]))
}

pub(crate) fn is_wanted(path: &Path, is_folder: bool) -> bool {
    !is_hidden(path) && (is_folder || is_yaml_or_json(path))
}
