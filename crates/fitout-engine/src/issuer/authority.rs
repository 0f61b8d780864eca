//! Signing with a certificate authority that the user keeps in a Secret.

use std::time::Duration;

use fitout_core::grant::Issued;
use jiff::Timestamp;
use rcgen::{CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, Issuer, KeyPair, KeyUsagePurpose};
use rustls::SignatureScheme;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use x509_parser::time::ASN1Time;

/// A client's clock may be behind by this much.
const BACKDATING_SECONDS: i64 = 3600;

const SCHEMES: [(SignatureScheme, &rcgen::SignatureAlgorithm); 4] = [
    (SignatureScheme::RSA_PKCS1_SHA256, &rcgen::PKCS_RSA_SHA256),
    (SignatureScheme::ECDSA_NISTP256_SHA256, &rcgen::PKCS_ECDSA_P256_SHA256),
    (SignatureScheme::ECDSA_NISTP384_SHA384, &rcgen::PKCS_ECDSA_P384_SHA384),
    (SignatureScheme::ED25519, &rcgen::PKCS_ED25519),
];

/// rcgen reads only PKCS #8, and Gardener, kubeadm and cert-manager write PKCS #1 and SEC 1.
struct Key {
    signer: Box<dyn rustls::sign::Signer>,
    algorithm: &'static rcgen::SignatureAlgorithm,
    public: Vec<u8>,
}

impl rcgen::PublicKeyData for Key {
    fn der_bytes(&self) -> &[u8] {
        &self.public
    }

    fn algorithm(&self) -> &'static rcgen::SignatureAlgorithm {
        self.algorithm
    }
}

impl rcgen::SigningKey for Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        self.signer.sign(message).map_err(|_| rcgen::Error::RemoteKeyError)
    }
}

pub(super) struct Authority(Issuer<'static, Key>);

impl Authority {
    /// Both are PEM. The error says what is wrong with them, and quotes neither.
    pub(super) fn new(certificate: &[u8], private_key: &[u8]) -> Result<Self, &'static str> {
        const NO_CERTIFICATE: &str = "its certificate is not one in PEM";
        const ODD_KEY: &str = "its private key is none of RSA with 2048 to 4096 bits, P-256, P-384 and Ed25519";
        const ODD_SUBJECT: &str = "its subject has an empty, repeated or compound attribute";
        let der = CertificateDer::from_pem_slice(certificate).map_err(|_| NO_CERTIFICATE)?;
        let (_, parsed) = x509_parser::parse_x509_certificate(&der).map_err(|_| NO_CERTIFICATE)?;
        let key = PrivateKeyDer::from_pem_slice(private_key)
            .map_err(|_| "its private key is not an unencrypted one in PEM")?;
        let key = rustls::crypto::ring::sign::any_supported_type(&key).map_err(|_| ODD_KEY)?;
        // rcgen would write another issuer's name than this, or panic.
        let attributes: std::collections::HashSet<_> =
            parsed.subject().iter_attributes().map(|it| it.attr_type()).collect();
        let is_plain = parsed.subject().iter().all(|part| part.iter().count() == 1);
        match () {
            () if !parsed.is_ca() => return Err("its certificate is not that of a CA"),
            () if parsed.validity().not_after < ASN1Time::now() => return Err("its certificate has expired"),
            () if key.public_key().is_none_or(|own| own.as_ref() != parsed.public_key().raw) => {
                return Err("its private key does not belong to its certificate");
            }
            () if !is_plain || attributes.len() != parsed.subject().iter().count() => return Err(ODD_SUBJECT),
            () => {}
        }
        let chosen =
            SCHEMES.into_iter().find_map(|(scheme, algorithm)| Some((key.choose_scheme(&[scheme])?, algorithm)));
        let (signer, algorithm) = chosen.ok_or(ODD_KEY)?;
        let key = Key { signer, algorithm, public: parsed.public_key().subject_public_key.data.to_vec() };
        Issuer::from_ca_cert_der(&der, key).map(Self).map_err(|_| NO_CERTIFICATE)
    }
}

/// A new key, and a certificate for a server with these names. With no `authority`, it signs itself.
pub(super) fn certify(
    authority: Option<&Authority>,
    names: &[String],
    now: Timestamp,
    lifetime: Duration,
) -> Result<Issued, rcgen::Error> {
    let time = |second| ASN1Time::from_timestamp(second).map(|it| it.to_datetime()).map_err(|_| rcgen::Error::Time);
    let expires_at = now.checked_add(lifetime).map_err(|_| rcgen::Error::Time)?;
    let (key, mut params) = (KeyPair::generate()?, CertificateParams::new(names)?);
    params.distinguished_name = DistinguishedName::new();
    names.first().into_iter().for_each(|name| params.distinguished_name.push(DnType::CommonName, name));
    (params.not_before, params.not_after) =
        (time(now.as_second() - BACKDATING_SECONDS)?, time(expires_at.as_second())?);
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.use_authority_key_identifier_extension = true;
    let certificate = authority.map_or_else(|| params.self_signed(&key), |it| params.signed_by(&key, &it.0))?;
    Ok(Issued::new([("tls.crt", certificate.pem()), ("tls.key", key.serialize_pem())], expires_at))
}
