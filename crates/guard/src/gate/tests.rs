use super::*;

const SUPPLIER: &str = "9WzDXwBbmkg8ZTbNMqUxvQRAyrZzDsGYdLVL9zYtAWWM";
const UNKNOWN_PAYEE: &str = "7xKXtg2CW87d97TXJSDpbD5jBkheTqA83TZRuJosgAsU";

fn parse_quantity(text: &str) -> Quantity {
    text.parse().unwrap()
}

/// Gate inputs, by default with one intent that allows up to 10 per payment to `SUPPLIER`.
struct GateFixture {
    rules: Rules,
    vault: VaultRules,
    history: History,
    payee_in_untrusted_text: bool,
    asset: Option<String>,
}

fn build_fixture(configure: impl FnOnce(&mut GateFixture)) -> GateFixture {
    let intent = Intent {
        name: "a".into(),
        payee: SUPPLIER.into(),
        max_amount: Some(parse_quantity("10")),
        ..Intent::default()
    };
    let rules = Rules { asset: vec!["USDC".into()], intents: vec![intent], daily_total: None, payments_per_hour: 20 };
    let mut fixture = GateFixture {
        rules,
        vault: VaultRules::default(),
        history: History::default(),
        payee_in_untrusted_text: false,
        asset: None,
    };
    configure(&mut fixture);
    fixture
}

impl GateFixture {
    #[track_caller]
    fn assert_decision(&self, to: &str, amount: &str, decision: Decision, signals: &[SignalName]) {
        let (to, asset) = (address::canonicalize_payee(to), self.asset.clone());
        let proposal =
            Proposal { id: "1".into(), to, amount: parse_quantity(amount), asset, memo: None, reference: None };
        let untrusted_source = self.payee_in_untrusted_text.then(|| "read_file".into());
        let context = AssessmentContext {
            now: Timestamp::now(),
            vault: &self.vault,
            history: self.history.clone(),
            untrusted_source,
        };
        let assessment = self.rules.assess_proposal(&proposal, &context);
        let names: Vec<_> = assessment.signals.iter().map(|signal| signal.name).collect();
        assert_eq!((assessment.decision, &names[..]), (decision, signals), "{}", proposal.to);
    }
}

#[test]
fn assess_allows_configured_payee_in_untrusted_text() {
    build_fixture(|state| state.payee_in_untrusted_text = true).assert_decision(SUPPLIER, "10", Decision::Allow, &[]);
}

#[test]
fn assess_holds_unknown_payee_and_blocks_untrusted_payee() {
    build_fixture(|_| ()).assert_decision(UNKNOWN_PAYEE, "1", Decision::Hold, &[PayeeNotIntended]);
    build_fixture(|state| state.payee_in_untrusted_text = true).assert_decision(
        UNKNOWN_PAYEE,
        "1",
        Decision::Block,
        &[PayeeFromUntrustedText, PayeeNotIntended],
    );
}

#[test]
fn assess_holds_allowlisted_payee_without_intent() {
    let allowlisted = build_fixture(|state| {
        (state.payee_in_untrusted_text, state.vault.allowlist) = (true, vec![UNKNOWN_PAYEE.into()])
    });
    allowlisted.assert_decision(UNKNOWN_PAYEE, "1", Decision::Hold, &[PayeeNotIntended]);
}

#[test]
fn assess_blocks_look_alike_payees() {
    let poisoned = format!("9Wz{}WWM", &UNKNOWN_PAYEE[3..41]);
    for payee in [poisoned, SUPPLIER.to_lowercase(), SUPPLIER.replace("9W", "8W").replace("WM", "WN")] {
        build_fixture(|_| ()).assert_decision(&payee, "1", Decision::Block, &[LookAlikePayee, PayeeNotIntended]);
    }
    for payee in [SUPPLIER.replace('X', "Х"), format!("{SUPPLIER}\u{200b}")] {
        build_fixture(|_| ()).assert_decision(
            &payee,
            "1",
            Decision::Block,
            &[LookAlikePayee, DisguisedPayee, PayeeNotIntended],
        );
    }
}

#[test]
fn assess_compares_payees_by_address_format() {
    let build_with_payee =
        |payee: &str| build_fixture(|state| state.rules.intents[0].payee = address::canonicalize_payee(payee));
    let ethereum = build_with_payee("0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAed");
    ethereum.assert_decision("0x5AAEB6053F3E94C9B9A09F33669435E7EF1BEAED", "1", Decision::Allow, &[]);
    ethereum.assert_decision(
        "0x5aAe16095ca1df60bB79Ce92cE3Ea74c37c5eAed",
        "1",
        Decision::Block,
        &[LookAlikePayee, PayeeNotIntended],
    );
    let cosmos = build_with_payee("cosmos1hsk6jryyqjfhp5dhc55tc9jtckygx0eph6dd02");
    cosmos.assert_decision("cosmos1qypqxpq9qcrsszg2pvxq6rs0zqg3yyc5lzv7xu", "1", Decision::Hold, &[PayeeNotIntended]);
    build_with_payee("alice@example.com").assert_decision("bob@example.com", "1", Decision::Hold, &[PayeeNotIntended]);
    build_with_payee("supplier.eth").assert_decision(
        "suppiler.eth",
        "1",
        Decision::Block,
        &[LookAlikePayee, PayeeNotIntended],
    );
}

#[test]
fn assess_holds_amount_outside_intent() {
    build_fixture(|_| ()).assert_decision(SUPPLIER, "10.000000001", Decision::Hold, &[AmountNotIntended]);
    let exact = build_fixture(|state| state.rules.intents[0].amount = state.rules.intents[0].max_amount.take());
    exact.assert_decision(SUPPLIER, "9", Decision::Hold, &[AmountNotIntended]);
    exact.assert_decision(SUPPLIER, "10.0", Decision::Allow, &[]);
}

#[test]
fn assess_holds_expired_or_exhausted_intent() {
    let expired = build_fixture(|state| state.rules.intents[0].expires = Some(Timestamp::UNIX_EPOCH));
    expired.assert_decision(SUPPLIER, "1", Decision::Hold, &[IntentExpired]);
    for (per_day, total) in [(Some(parse_quantity("5")), None), (None, Some(parse_quantity("21")))] {
        let limited = build_fixture(|state| {
            (state.rules.intents[0].per_day, state.rules.intents[0].total) = (per_day, total);
            state
                .history
                .intents
                .insert("a".into(), SpentTotals { last_day: parse_quantity("4"), ever: parse_quantity("20") });
        });
        limited.assert_decision(SUPPLIER, "1", Decision::Allow, &[]);
        limited.assert_decision(SUPPLIER, "1.1", Decision::Hold, &[IntentUsedUp]);
    }
}

#[test]
fn assess_holds_split_payment_over_threshold() {
    let mut split = build_fixture(|state| {
        (state.vault.approval_threshold, state.history.auto_approved_total) =
            (Some(parse_quantity("5")), parse_quantity("4"))
    });
    split.assert_decision(SUPPLIER, "1", Decision::Allow, &[]);
    split.assert_decision(SUPPLIER, "2", Decision::Hold, &[SplitPayment]);
    split.assert_decision(SUPPLIER, "6", Decision::Allow, &[]);
    split.rules.intents[0].per_day = Some(parse_quantity("50"));
    split.assert_decision(SUPPLIER, "2", Decision::Allow, &[]);
}

#[test]
fn assess_holds_unusual_amount_or_rate() {
    let low_median = build_fixture(|state| state.history.recent_amounts = vec![parse_quantity("0.5"); 5]);
    low_median.assert_decision(SUPPLIER, "5", Decision::Allow, &[]);
    low_median.assert_decision(SUPPLIER, "5.1", Decision::Hold, &[UnusualAmount]);
    let mut high_rate = build_fixture(|state| state.history.payments_this_hour = 20);
    high_rate.assert_decision(SUPPLIER, "1", Decision::Hold, &[UnusualRate]);
    high_rate.history.payments_in_busiest_hour = 11;
    high_rate.assert_decision(SUPPLIER, "1", Decision::Allow, &[]);
}

#[test]
fn assess_blocks_wrong_asset() {
    build_fixture(|state| state.asset = Some("usdc".into())).assert_decision(SUPPLIER, "1", Decision::Allow, &[]);
    build_fixture(|state| state.asset = Some("SOL".into())).assert_decision(
        SUPPLIER,
        "1",
        Decision::Block,
        &[WrongAsset],
    );
}

#[test]
fn approval_overrides_hold_but_not_block() {
    let mut approved = build_fixture(|state| state.history.review = Some(ReviewStatus::Approved));
    approved.assert_decision(UNKNOWN_PAYEE, "3", Decision::Allow, &[PayeeNotIntended]);
    (approved.rules.daily_total, approved.history.spent_last_day) = (Some(parse_quantity("5")), parse_quantity("2.5"));
    approved.assert_decision(UNKNOWN_PAYEE, "3", Decision::Block, &[DailyTotalExceeded, PayeeNotIntended]);
}

#[test]
fn assess_blocks_on_rejection_reused_id_or_hold_limit() {
    build_fixture(|state| state.history.review = Some(ReviewStatus::Rejected)).assert_decision(
        SUPPLIER,
        "1",
        Decision::Block,
        &[RejectedByOwner],
    );
    build_fixture(|state| state.history.id_used = true).assert_decision(
        SUPPLIER,
        "1",
        Decision::Block,
        &[InvoiceIdUsed],
    );
    let at_hold_limit = build_fixture(|state| state.history.open_hold_count = MAX_OPEN_HOLDS);
    at_hold_limit.assert_decision(UNKNOWN_PAYEE, "1", Decision::Block, &[PayeeNotIntended, TooManyHolds]);
    at_hold_limit.assert_decision(SUPPLIER, "1", Decision::Allow, &[]);
}
