//! The forms of ECDSA that Go has and ring lacks: the curve P-521, SHA-512 on any curve, and
//! private keys that are stored without their public half.

use std::marker::PhantomData;
use std::sync::Arc;

use p256::NistP256;
use p384::NistP384;
use p521::NistP521;
use p521::ecdsa::signature::Signer as _;
use p521::ecdsa::signature::hazmat::PrehashVerifier;
use p521::pkcs8::DecodePrivateKey;
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{
    AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id,
};
use rustls::sign::{Signer, SigningKey};
use rustls::{SignatureAlgorithm, SignatureScheme};
use sha2::{Digest, Sha256, Sha384, Sha512};

type Algorithm = &'static dyn SignatureVerificationAlgorithm;

static MORE: [Algorithm; 5] = [
    &Check::<NistP521>(Hash::Sha512, PhantomData),
    &Check::<NistP384>(Hash::Sha512, PhantomData),
    &Check::<NistP256>(Hash::Sha512, PhantomData),
    &Check::<NistP521>(Hash::Sha384, PhantomData),
    &Check::<NistP521>(Hash::Sha256, PhantomData),
];

/// Makes ring, with these additions, the cryptography of every TLS connection of the process.
pub fn install_cryptography() {
    #[expect(
        deprecated,
        reason = "the alternative, aws-lc, needs a C toolchain and CMake on some platforms"
    )]
    let mut provider = rustls::crypto::ring::default_provider();
    let usual = provider.signature_verification_algorithms;
    let p521 = (SignatureScheme::ECDSA_NISTP521_SHA512, &MORE[..3]);
    provider.signature_verification_algorithms = WebPkiSupportedAlgorithms {
        all: [usual.all, &MORE].concat().leak(),
        mapping: [usual.mapping, &[p521]].concat().leak(),
    };
    let _ = provider.install_default();
}

/// A key in PKCS #8 or SEC 1 form.
pub fn signing_key(der: &[u8]) -> Option<Arc<dyn SigningKey>> {
    let key = NistP521::key(der).or_else(|| NistP384::key(der));
    Some(Arc::new(key.or_else(|| NistP256::key(der))?))
}

trait Curve: std::fmt::Debug + Send + Sync {
    const ID: AlgorithmIdentifier;
    fn verify(public_key: &[u8], hash: &[u8], signature: &[u8]) -> Option<()>;
    fn key(der: &[u8]) -> Option<Key>;
}

macro_rules! curve {
    ($library:ident, $curve:ident, $id:ident, $scheme:ident) => {
        impl Curve for $curve {
            const ID: AlgorithmIdentifier = alg_id::$id;

            fn verify(public_key: &[u8], hash: &[u8], signature: &[u8]) -> Option<()> {
                let key = $library::ecdsa::VerifyingKey::from_sec1_bytes(public_key).ok()?;
                let signature = $library::ecdsa::Signature::from_der(signature).ok()?;
                key.verify_prehash(hash, &signature).ok()
            }

            fn key(der: &[u8]) -> Option<Key> {
                let secret = $library::SecretKey::from_pkcs8_der(der).ok();
                let secret = secret.or_else(|| $library::SecretKey::from_sec1_der(der).ok())?;
                let key = $library::ecdsa::SigningKey::from(secret);
                let sign = move |message: &[u8]| {
                    let signature: $library::ecdsa::Signature = key.try_sign(message).ok()?;
                    Some(signature.to_der().as_bytes().to_vec())
                };
                Some(Key {
                    scheme: SignatureScheme::$scheme,
                    sign: Arc::new(sign),
                })
            }
        }
    };
}

curve!(p256, NistP256, ECDSA_P256, ECDSA_NISTP256_SHA256);
curve!(p384, NistP384, ECDSA_P384, ECDSA_NISTP384_SHA384);
curve!(p521, NistP521, ECDSA_P521, ECDSA_NISTP521_SHA512);

#[derive(Debug)]
enum Hash {
    Sha256,
    Sha384,
    Sha512,
}

#[derive(Debug)]
struct Check<C>(Hash, PhantomData<C>);

impl<C: Curve> SignatureVerificationAlgorithm for Check<C> {
    fn verify_signature(
        &self,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let hash = match self.0 {
            Hash::Sha256 => Sha256::digest(message).to_vec(),
            Hash::Sha384 => Sha384::digest(message).to_vec(),
            Hash::Sha512 => Sha512::digest(message).to_vec(),
        };
        C::verify(public_key, &hash, signature).ok_or(InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        C::ID
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        match self.0 {
            Hash::Sha256 => alg_id::ECDSA_SHA256,
            Hash::Sha384 => alg_id::ECDSA_SHA384,
            Hash::Sha512 => alg_id::ECDSA_SHA512,
        }
    }
}

type Sign = dyn Fn(&[u8]) -> Option<Vec<u8>> + Send + Sync;

#[derive(Clone)]
struct Key {
    scheme: SignatureScheme,
    sign: Arc<Sign>,
}

impl std::fmt::Debug for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.scheme.fmt(f)
    }
}

impl SigningKey for Key {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        let is_offered = offered.contains(&self.scheme);
        is_offered.then(|| Box::new(self.clone()) as Box<dyn Signer>)
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl Signer for Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rustls::Error> {
        (self.sign)(message).ok_or_else(|| rustls::Error::General("cannot sign".into()))
    }

    fn scheme(&self) -> SignatureScheme {
        self.scheme
    }
}
