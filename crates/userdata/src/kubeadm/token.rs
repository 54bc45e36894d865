//! Kubernetes' bootstrap tokens.

use anyhow::ensure;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::hmac;

const ID_LEN: usize = 6;
const SECRET_LEN: usize = 16;

/// A token of the form `abcdef.0123456789abcdef`.
pub struct BootstrapToken {
    /// The part in front of the dot, which is public.
    pub id: String,
    secret: String,
}

impl BootstrapToken {
    /// The error does not quote `text`, which may be nearly a secret.
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let (id, secret) = text.split_once('.').unwrap_or_default();
        let is_valid = |part: &str, len: usize| {
            part.len() == len && part.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9'))
        };
        ensure!(
            is_valid(id, ID_LEN) && is_valid(secret, SECRET_LEN),
            "its token is not a bootstrap token; make one with `kubeadm token create`"
        );
        Ok(Self { id: id.into(), secret: secret.into() })
    }

    /// The whole token, with its secret, for an `Authorization` header.
    pub fn as_bearer(&self) -> String {
        format!("{}.{}", self.id, self.secret)
    }

    /// Whether `signature` is this token's signature of `content`. It is a JSON Web Signature with
    /// the content left out, so it has the form `header..tag`.
    pub fn has_signed(&self, content: &str, signature: &str) -> bool {
        // The header is compared and not parsed, so that a forger cannot choose the algorithm.
        let header = format!(r#"{{"alg":"HS256","kid":"{}"}}"#, self.id);
        let header = BASE64_URL_SAFE_NO_PAD.encode(header);
        let Some(tag) = signature.strip_prefix(&format!("{header}..")) else { return false };
        let Ok(tag) = BASE64_URL_SAFE_NO_PAD.decode(tag) else { return false };

        let signed = format!("{header}.{}", BASE64_URL_SAFE_NO_PAD.encode(content));
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.secret.as_bytes());
        hmac::verify(&key, signed.as_bytes(), &tag).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_tokens_own_signature_of_the_same_bytes_holds() {
        const TAG: &str = "vH_kT4yiol-nrAWgjfCYqvum5wsKETXe0S7OOp1VgnE";
        let content = "apiVersion: v1\nkind: Config\n";
        let signature = format!("eyJhbGciOiJIUzI1NiIsImtpZCI6ImFiY2RlZiJ9..{TAG}");
        let token = BootstrapToken::parse("abcdef.0123456789abcdef").unwrap();
        assert!(token.has_signed(content, &signature));
        assert!(!token.has_signed(content.trim(), &signature));

        let other_token = BootstrapToken::parse("abcdef.0123456789abcdee").unwrap();
        assert!(!other_token.has_signed(content, &signature));

        let unsigned = BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"none","kid":"abcdef"}"#);
        for forged in
            [format!("{unsigned}.."), format!("{unsigned}..{TAG}"), signature.replace(TAG, "")]
        {
            assert!(!token.has_signed(content, &forged), "{forged}");
        }
    }
}
