//! An agent's way to its mailbox.

use std::time::Duration;

use fitout_core::digest::Digest;
use fitout_engine::{Access, Untrusted};
use futures::StreamExt;
use futures::stream::BoxStream;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::Secret;
use kube::config::AuthInfo;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource};

use super::Options;
use super::local::Identity;
use crate::mail::{self, WELCOME};
use crate::{Error, api};

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct Uplink {
    pub client: Client,
    pub config: kube::Config,
    pub mailbox: String,
}

impl Uplink {
    /// With the agent's own token, or else the invitation's. Sends no request.
    pub(super) async fn open(options: &Options, identity: &Identity) -> Result<Self, Error> {
        Self::by(options.on_hub_cluster.then_some(&options.access), identity).await
    }

    pub(super) async fn by(shortcut: Option<&Access>, identity: &Identity) -> Result<Self, Error> {
        let invited = Access { untrusted: Some(Untrusted(identity.kubeconfig.as_bytes().into())), ..Access::default() };
        let mut config = invited.config().await?;
        let token = identity.token.as_ref().map(|(token, _)| token.clone().into()).or(config.auth_info.token.take());
        if let Some(own) = shortcut {
            config = own.config().await?;
        }
        config.auth_info = AuthInfo { token, ..AuthInfo::default() };
        Ok(Self { client: api::client(config.clone())?, config, mailbox: identity.mailbox.clone() })
    }

    pub(super) fn api<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.mailbox)
    }

    /// The body of that agent's orders, as they are now.
    pub(super) async fn orders(&self, agent: &Digest) -> Result<Option<Vec<u8>>, Error> {
        let secret = promptly(async { Ok(self.api::<Secret>().get_opt(&mail::orders(agent)).await?) }).await?;
        Ok(secret.and_then(|secret| mail::body_of(secret.data)))
    }

    pub(super) async fn knock(&self) -> Result<(), Error> {
        promptly(async { Ok(self.api::<Secret>().get_metadata_opt(WELCOME).await.map(drop)?) }).await
    }
}

/// Whether the token has expired or its account is gone. A lack of rights may pass by itself.
pub(super) fn is_refusal(error: &Error) -> bool {
    error.code() == Some(401)
}

pub(super) async fn promptly<T>(request: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let silent = |_| std::io::Error::other(format!("there was no answer within {} s", PATIENCE.as_secs()));
    tokio::time::timeout(PATIENCE, request).await.map_err(silent)?
}

/// The Secret, or its absence, at first and after each change.
pub(super) fn changes(secrets: Api<Secret>, name: &str) -> BoxStream<'static, watcher::Result<Option<Secret>>> {
    let config = api::watching().fields(&format!("metadata.name={name}"));
    let mut listed = None;
    let change = move |event| match event {
        Ok(Event::Init) => listed.take().and(None),
        Ok(Event::InitApply(secret)) => listed.replace(secret).and(None),
        Ok(Event::InitDone) => Some(Ok(listed.take())),
        Ok(Event::Apply(secret)) => Some(Ok(Some(secret))),
        Ok(Event::Delete(_)) => Some(Ok(None)),
        Err(error) => Some(Err(error)),
    };
    watcher::watcher(secrets, config).backoff(api::Pauses::default()).map(change).filter_map(std::future::ready).boxed()
}
