use super::pieces::Pieces;
use crate::count::TokenCounter;

thread_local! {
    static O200K: Pieces = Pieces::new();
    static CL100K: Pieces = Pieces::new();
}

/// Exact counts in `o200k_base`, the encoding of GPT-4o and later. Its tables load on first use.
#[derive(Clone, Copy, Debug, Default)]
pub struct O200k;

impl TokenCounter for O200k {
    fn name(&self) -> &str {
        "o200k_base"
    }

    fn count(&self, text: &str) -> usize {
        O200K.with(|pieces| pieces.count(bpe_openai::o200k_base(), text))
    }
}

/// Exact counts in `cl100k_base`, the encoding of GPT-4 and GPT-3.5. Its tables load on first use.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cl100k;

impl TokenCounter for Cl100k {
    fn name(&self) -> &str {
        "cl100k_base"
    }

    fn count(&self, text: &str) -> usize {
        CL100K.with(|pieces| pieces.count(bpe_openai::cl100k_base(), text))
    }
}
