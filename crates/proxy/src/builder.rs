use std::sync::Arc;
use std::time::Duration;

use foldback_store::MemoryStore;

use crate::body::Bodies;
use crate::guard::Guard;
use crate::ledger::{Ledger, UsageHook};
use crate::observe::Observer;
use crate::proxy::Shared;
use crate::record::Recorder;
use crate::route::BaseUrls;
use crate::session::{Pool, Records};
use crate::totals::Tally;
use crate::upstream::Upstream;
use crate::{LedgerEntry, Policy, Proxy, StateStore};

/// The settings of a [`Proxy`].
#[must_use]
pub struct ProxyBuilder {
    policy: Policy,
    base_urls: BaseUrls,
    store: Arc<dyn StateStore>,
    on_usage: Option<UsageHook>,
    keep_for: Duration,
    idle_timeout: Duration,
    max_request_bytes: usize,
    hosts: Vec<String>,
    observes: bool,
    records: bool,
}

/// Settings that no [`Proxy`] can be made from.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ProxyError {
    /// The policy is the classic rules.
    #[error("the proxy needs a policy with a budget, such as Policy::history_budget(64_000)")]
    NoBudget,
    /// The base URL is not an HTTP address. The message leaves it out, as it may hold a password.
    #[error("the base URL must be an http:// or https:// address, as in https://api.openai.com/v1")]
    BaseUrl,
    /// What was given as an allowed host is not a host's name.
    #[error("{0:?} cannot be an allowed host; give one name or IP address, as in proxy.internal")]
    Host(String),
    /// It is to record, and its store keeps no recordings.
    #[error(
        "to record, the proxy needs a store that keeps recordings, such as SQLite or PostgreSQL"
    )]
    NoRecordings,
    /// The HTTP client could not be set up.
    #[error("cannot set up HTTPS: {0}")]
    Client(String),
}

impl ProxyBuilder {
    pub(crate) fn new(policy: Policy) -> Self {
        Self {
            policy,
            base_urls: BaseUrls::default(),
            store: Arc::new(MemoryStore::new()),
            on_usage: None,
            keep_for: Duration::from_secs(7 * 24 * 3_600),
            idle_timeout: Duration::from_secs(600),
            max_request_bytes: 128 << 20,
            hosts: Vec::new(),
            observes: false,
            records: false,
        }
    }

    /// Sends `/v1/X` to `base_url/X`, in each protocol that has no base URL of its own. With
    /// neither, a request goes to OpenAI or to Anthropic, whichever it is written for.
    ///
    /// A request with Anthropic's own key is refused, unless this is Anthropic or this machine.
    pub fn base_url(mut self, base_url: impl Into<String>) -> Self {
        self.base_urls.any = Some(base_url.into());
        self
    }

    /// Where requests in OpenAI's two protocols go, with the version, as in `https://HOST/v1`.
    pub fn openai_base_url(mut self, base_url: impl Into<String>) -> Self {
        self.base_urls.openai = Some(base_url.into());
        self
    }

    /// Where requests in Anthropic's protocol go, with the version, as in `https://HOST/v1`.
    pub fn anthropic_base_url(mut self, base_url: impl Into<String>) -> Self {
        self.base_urls.anthropic = Some(base_url.into());
        self
    }

    /// Keeps folds, hidden rounds and the ledger in `store`, where another process can find them.
    pub fn store(mut self, store: impl StateStore + 'static) -> Self {
        self.store = Arc::new(store);
        self
    }

    /// Calls `hook` with each entry of the ledger as it is made. The reply waits for that, so it
    /// should be quick.
    pub fn on_usage(mut self, hook: impl Fn(&LedgerEntry) + Send + Sync + 'static) -> Self {
        self.on_usage = Some(Box::new(hook));
        self
    }

    /// How long a conversation's folds, hidden rounds and recording are kept after its last
    /// request. The default is seven days.
    pub fn keep_for(mut self, time: Duration) -> Self {
        self.keep_for = time;
        self
    }

    /// How long the provider may send nothing before the request fails. The default is ten minutes,
    /// since a reply that is not streamed sends nothing until it is done.
    pub fn idle_timeout(mut self, time: Duration) -> Self {
        self.idle_timeout = time;
        self
    }

    /// The largest request that is read, once decompressed. The default is 128 MiB.
    ///
    /// Requests of over 1 MiB wait their turn while 256 MiB of such requests are being served.
    pub fn max_request_bytes(mut self, bytes: usize) -> Self {
        self.max_request_bytes = bytes;
        self
    }

    /// Accepts requests whose `Host` is this name or IP address, on any port. Loopback's names always are.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.hosts.push(host.into());
        self
    }

    /// Whether to only observe. The provider then gets exactly the client's bytes, and the client the
    /// provider's. What folding would have sent is worked out afterwards, on one thread, and goes into the
    /// ledger as [`LedgerEntry::observed`]. No fold is stored.
    pub fn observe(mut self, observes: bool) -> Self {
        self.observes = observes;
        self
    }

    /// Whether to keep each call to the provider in the [`store`](Self::store), as it was sent and with
    /// its reply. [`RecordedConversation`](crate::RecordedConversation) reads them back. No request waits
    /// for that, and what cannot be kept is reported among the [problems](crate::Totals::problems).
    pub fn record(mut self, records: bool) -> Self {
        self.records = records;
        self
    }

    /// Makes the proxy.
    ///
    /// # Errors
    ///
    /// If the policy has no budget, a base URL or a host is unusable, the store cannot record, or
    /// HTTPS cannot be set up.
    pub fn build(self) -> Result<Proxy, ProxyError> {
        self.policy.token_budget().ok_or(ProxyError::NoBudget)?;
        let guard = Guard::new(&self.hosts)?;
        if self.records && self.store.recordings().is_none() {
            return Err(ProxyError::NoRecordings);
        }
        let tally = Arc::<Tally>::default();
        let recorder = || Recorder::new(Arc::clone(&self.store), self.keep_for, Arc::clone(&tally));
        let recorder = self.records.then(recorder);
        Ok(Proxy(Arc::new(Shared {
            upstream: Upstream::new(self.base_urls, self.idle_timeout, guard.via())?,
            guard,
            pool: Pool::new(self.policy),
            ledger: Ledger::new(Arc::clone(&self.store), Arc::clone(&tally), self.on_usage),
            records: Records::new(self.store, self.keep_for),
            observer: self.observes.then(|| Observer::new(self.max_request_bytes)),
            bodies: Bodies::new(self.max_request_bytes),
            recorder,
            tally,
        })))
    }
}

impl std::fmt::Debug for ProxyBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ProxyBuilder").field("policy", &self.policy).finish_non_exhaustive()
    }
}
