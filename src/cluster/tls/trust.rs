//! Decides whether a server's certificate is trusted.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

/// Trusts what the listed certificates signed. Like Go, and unlike rustls, it also trusts those
/// certificates themselves, whoever signed them.
#[derive(Debug)]
pub struct Trusted {
    listed: Vec<Vec<u8>>,
    authorities: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Trusted {
    /// Certificates that cannot be read are left out.
    pub fn new(listed: Vec<Vec<u8>>, algorithms: WebPkiSupportedAlgorithms) -> Self {
        let mut authorities = RootCertStore::empty();
        authorities.add_parsable_certificates(listed.iter().map(|it| it.as_slice().into()));
        Self {
            listed,
            authorities,
            algorithms,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.authorities.is_empty()
    }
}

impl ServerCertVerifier for Trusted {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(certificate)?;
        let verify = |authorities: &RootCertStore, intermediates: &[CertificateDer<'_>]| {
            let all = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&parsed, authorities, intermediates, now, all)
        };
        if self.listed.iter().any(|listed| *listed == **certificate) {
            match verify(&RootCertStore::empty(), &[]) {
                // Both come only after its dates have passed the check. `Other` is for an authority.
                Err(Error::InvalidCertificate(
                    CertificateError::UnknownIssuer | CertificateError::Other(_),
                )) => {}
                verdict => verdict?,
            }
        } else {
            verify(&self.authorities, intermediates)?;
        }
        verify_server_name(&parsed, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
    use rustls::crypto::CryptoProvider;

    use super::*;

    #[test]
    fn a_server_that_is_its_own_authority_must_be_listed_in_date_and_rightly_named() {
        super::super::install_cryptography();
        let provider = CryptoProvider::get_default().unwrap();
        for is_ca in [IsCa::Ca(BasicConstraints::Unconstrained), IsCa::NoCa] {
            let [listed, expired, stranger] = [3000, 2001, 3000].map(|last_year| {
                let mut fields = CertificateParams::new(["api.test".to_owned()]).unwrap();
                fields.is_ca = is_ca;
                fields.not_after = rcgen::date_time_ymd(last_year, 1, 1);
                CertificateDer::from(fields.self_signed(&KeyPair::generate().unwrap()).unwrap())
            });
            let trusted = Trusted::new(
                vec![listed.to_vec(), expired.to_vec()],
                provider.signature_verification_algorithms,
            );
            let accepts = |certificate, name: &'static str| {
                let (name, now) = (name.try_into().unwrap(), UnixTime::now());
                let verdict = trusted.verify_server_cert(certificate, &[], &name, &[], now);
                verdict.is_ok()
            };
            assert!(accepts(&listed, "api.test"));
            assert!(!accepts(&listed, "other.test"));
            assert!(!accepts(&expired, "api.test"));
            assert!(!accepts(&stranger, "api.test"));
        }
    }
}
