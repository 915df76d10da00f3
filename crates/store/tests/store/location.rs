use foldback_store::StoreErrorKind;

#[cfg(feature = "sqlite")]
#[tokio::test]
async fn a_path_opens_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("odd name?mode=ro#%41.db");
    let (id, mut conversation) = ("chat".into(), crate::sample::running("hello"));
    crate::sample::put(&foldback_store::open(&path).await.unwrap(), &id, &mut conversation).await;
    let again = foldback_store::open(&path).await.unwrap();
    assert_eq!(again.load(&id).await.unwrap(), Some(conversation));
}

#[tokio::test]
async fn an_unknown_scheme_is_refused_without_its_password() {
    let error = foldback_store::open("mysql://me:hunter2@127.0.0.1/db").await.unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Config);
    assert_eq!(
        error.to_string(),
        "there is no store for mysql://; give a file's path or a postgres:// address"
    );
}

#[tokio::test]
async fn what_only_looks_like_a_path_makes_no_file() {
    for location in [":memory:", "host=db password=hunter2", "postgres:me:hunter2@db"] {
        let error = foldback_store::open(location).await.unwrap_err();
        assert_eq!(error.kind(), StoreErrorKind::Config);
        assert!(!error.to_string().contains("hunter2"), "{error}");
        assert!(!std::path::Path::new(location).exists());
    }
}
