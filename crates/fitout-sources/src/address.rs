//! The addresses that a hub keeps its tenants from: those at which a cloud hands a machine its identity.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::Host;

/// The metadata services of Alibaba Cloud and Azure that lie outside the link-local range.
const OTHER_SERVICES: [Ipv4Addr; 2] = [Ipv4Addr::new(100, 100, 100, 200), Ipv4Addr::new(168, 63, 129, 16)];

/// Whether `host` is such an address, however it is spelt. A name is not looked up.
pub fn is_link_local(host: &str) -> bool {
    let unzoned = host.trim_matches(['[', ']']).split('%').next().unwrap_or_default();
    match Host::parse(host) {
        Ok(Host::Ipv4(address)) => is_closed(address.into()),
        _ => unzoned.parse().is_ok_and(is_closed),
    }
}

fn is_closed(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local() || OTHER_SERVICES.contains(&address),
        IpAddr::V6(address) => match address.segments() {
            // An IPv4 address in disguise: mapped, compatible, or behind NAT64.
            [0, 0, 0, 0, 0, 0 | 0xffff, ..] | [0x64, 0xff9b, ..] => {
                is_closed(Ipv4Addr::from_bits(address.to_bits() as u32).into())
            }
            // Amazon's and Google's services.
            [0xfd00, 0xec2, ..] | [0xfd20, 0xce, ..] => true,
            _ => address.is_unicast_link_local(),
        },
    }
}

/// The addresses of `host`, unless one of them is closed to tenants.
pub(crate) async fn resolve(host: &str) -> io::Result<Vec<SocketAddr>> {
    let found: Vec<_> = tokio::net::lookup_host((host.trim_matches(['[', ']']), 0)).await?.collect();
    if found.iter().any(|socket| is_closed(socket.ip())) {
        let reason = format!("{host} has a link-local address, which a hub does not fetch from");
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, reason));
    }
    Ok(found)
}

/// Judges the very answer that is connected to, so that a name cannot change in between.
pub(crate) struct Resolver;

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move { Ok(Box::new(resolve(name.as_str()).await?.into_iter()) as Addrs) })
    }
}
