use dynasharp::Computed;
use dynasharp::prelude::*;
use fastrand::Rng;
use jiff::Timestamp;

use crate::support::{Sender, TestTable, fails, text};

#[derive(Debug, Clone, PartialEq, DynamoEntity)]
#[dynamo(partition_key = "$app#{team}_{site}", sort_key = "$seat#{row}#{name}")]
#[dynamo(escape_keys = false, key_case = "lower", constant("__edb_v__" = "1"), discriminator = "seat")]
struct Seat {
    team: String,
    site: String,
    row: String,
    name: String,
    #[dynamo(default)]
    taken: u8,
}

#[derive(Debug, DynamoProjection)]
#[dynamo(entity = Seat)]
struct Taken {
    taken: u8,
}

fn seat(row: &str, name: &str) -> Seat {
    Seat { team: "C#".into(), site: "A$AP".into(), row: row.into(), name: name.into(), taken: 0 }
}

#[tokio::test]
async fn unescaped_keys_are_as_typed_and_in_one_case() {
    let table = TestTable::of::<Seat>().await;
    let ours = seat("", "ΝΙΚΟΣ");
    table.upsert(ours.primary_key()).send().await.unwrap();
    let stored = table.only_item().await;
    assert_eq!(
        [&stored["pk"], &stored["sk"], &stored["__edb_v__"]],
        [&text("$app#c#_a$ap"), &text("$seat##νικος"), &text("1")]
    );
    assert_eq!(stored, ours.to_item().unwrap());
    assert_eq!(
        table.get(Seat::key("c#", "a$ap", "", "Νικος")).send().await.unwrap(),
        Some(ours.clone())
    );
    fails(table.create(&ours).send().await, ErrorKind::AlreadyExists, &[]);
}

#[tokio::test]
async fn values_that_give_one_key_do_not_stand_for_each_other() {
    let table = TestTable::of::<Seat>().await;
    let (first, second) = (seat("a#b", "c"), seat("a", "b#c"));
    table.put(&first).send().await.unwrap();
    table.put(&first).send().await.unwrap();
    assert_eq!(table.faults.take_operations(), ["PutItem"; 2]);

    let key = second.primary_key();
    assert_eq!(table.get(&key).send().await.unwrap(), None);
    assert!(table.get(&key).select::<Taken>().send().await.unwrap().is_none());
    let both = table.batch_get([&key, &first.primary_key()]).send().await.unwrap();
    assert_eq!(both, [None, Some(first.clone())]);
    assert_eq!(table.client().transact_get(vec![table.get(&key)]).send().await.unwrap(), [None]);
    fails(table.put(&second).send().await, ErrorKind::WrongEntity, &["same key"]);
    fails(table.delete(&key).send().await, ErrorKind::WrongEntity, &[]);
    fails(table.upsert(&key).send().await, ErrorKind::WrongEntity, &[]);
    fails(table.update(&key).add(Seat::TAKEN, 1).send().await, ErrorKind::NotFound, &[]);
    fails(table.modify(&key, |seat| seat.taken = 1).send().await, ErrorKind::NotFound, &[]);
    fails(
        table.client().transact_write().step(table.check(&key)).send().await,
        ErrorKind::NotFound,
        &[],
    );
    fails(
        table.batch_write().put_all([&second]).send().await,
        ErrorKind::InvalidValue,
        &["use `put`"],
    );
    assert_eq!(table.only_item().await, first.to_item().unwrap());

    // A declared case makes these the same values.
    table.update(seat("A#B", "C").primary_key()).add(Seat::TAKEN, 1).send().await.unwrap();
    assert_eq!(
        table.get(first.primary_key()).select::<Taken>().send().await.unwrap().unwrap().taken,
        1
    );
}

#[tokio::test]
async fn queries_of_unescaped_keys_are_exact() {
    fn word(rng: &mut Rng) -> String {
        (0..rng.u8(..3)).map(|_| rng.choice(['a', 'B', '#', '_', ' ', 'Σ']).unwrap()).collect()
    }
    let fold = |text: &str| text.to_lowercase().replace('ς', "σ");
    let (table, rng, mut seats) =
        (TestTable::of::<Seat>().await, &mut Rng::with_seed(15), Vec::new());
    let partitions = [("x_y", "z"), ("x", "y_z")];
    for _ in 0..90 {
        let (team, site) = rng.choice(partitions).unwrap();
        let seat = Seat { team: team.into(), site: site.into(), ..seat(&word(rng), &word(rng)) };
        if table.create(&seat).send().await.is_ok() {
            seats.push(seat);
        }
    }
    for _ in 0..120 {
        let ((team, site), row, name) = (rng.choice(partitions).unwrap(), word(rng), word(rng));
        let (rows, (low, high)) = (Seat::partition(team, site).row(), (fold(&row), fold(&name)));
        let (selection, fits): (_, &dyn Fn(String, String) -> bool) = match rng.u8(..7) {
            0 => (dynasharp::ops::Select::into_key_condition(rows.eq(&row)), &|row, _| row == low),
            1 => (rows.begins_with(&row), &|row, _| row.starts_with(&low)),
            2 => (rows.between(&row, &name), &|row, _| low <= row && row <= high),
            3 => (rows.gt(&row), &|row, _| row > low),
            4 => (rows.lt(&row), &|row, _| row < low),
            5 => (rows.eq(&row).name().eq(&name), &|row, name| row == low && name == high),
            _ => (rows.eq(&row).name().ge(&name), &|row, name| row == low && name >= high),
        };
        let expected: Vec<_> = seats
            .iter()
            .filter(|seat| seat.team == team && fits(fold(&seat.row), fold(&seat.name)))
            .collect();
        let found = table.query(selection.clone()).all().await.unwrap();
        assert!(
            found.len() == expected.len() && found.iter().all(|seat| expected.contains(&seat)),
            "{row:?} {name:?} {found:?} {expected:?}"
        );
        assert_eq!(table.query(selection).count().await.unwrap(), found.len() as u64);
    }
}

#[tokio::test]
async fn raw_text_in_the_last_place_may_hold_the_delimiter() {
    #[derive(Debug, PartialEq, DynamoEntity)]
    #[dynamo(partition_key = "ALL", sort_key = "LANG#{name:raw}")]
    struct Language {
        #[dynamo(key_only)]
        name: String,
        year: u16,
    }
    #[derive(Debug, PartialEq, DynamoEntity)]
    #[dynamo(partition_key = "ALL", sort_key = "LANG#{name}#BOOK")]
    struct Book {
        name: String,
    }
    #[derive(Debug, PartialEq, DynamoEntitySet)]
    enum Shelf {
        Language(Language),
        Book(Book),
    }
    let table = TestTable::of::<Shelf>().await;
    let language = |name: &str| Language { name: name.into(), year: 2000 };
    table
        .batch_write()
        .put_all(["C", "C#"].map(language))
        .put_all([Book { name: "C".into() }])
        .send()
        .await
        .unwrap();
    assert_eq!(table.get(Language::key("C#")).send().await.unwrap(), Some(language("C#")));
    assert_eq!(table.query(Language::partition()).all().await.unwrap(), ["C", "C#"].map(language));
    assert_eq!(table.query(Language::partition()).count().await.unwrap(), 2);
    assert_eq!(
        table.query(Language::partition().name().begins_with("C#")).all().await.unwrap(),
        [language("C#")]
    );
    let shelf = table.scan::<Shelf>().all().await.unwrap();
    assert!(shelf.len() == 3 && shelf.contains(&Shelf::Book(Book { name: "C".into() })));
}

#[test]
fn a_key_only_field_is_never_guessed_from_an_unescaped_key() {
    #[derive(Debug, PartialEq, DynamoEntity)]
    #[dynamo(partition_key = "{org}#{user}", escape_keys = false)]
    struct Login {
        #[dynamo(key_only)]
        org: String,
        #[dynamo(key_only)]
        user: String,
    }
    let login = |user: &str| Login { org: "a$".into(), user: user.into() };
    assert_eq!(Login::from_item(&login("b").to_item().unwrap()).unwrap(), login("b"));
    fails(login("b#c").to_item(), ErrorKind::InvalidValue, &["store the field"]);
    fails(
        Login::from_item(&[("pk".into(), text("a#b#c"))].into()),
        ErrorKind::Decode,
        &["store the field"],
    );
}

#[test]
fn folded_text_and_booleans_go_into_a_key() {
    #[derive(DynamoEntity)]
    #[dynamo(partition_key = "{street:fold}#{is_paved}")]
    struct Street {
        street: String,
        #[dynamo(key_only)]
        is_paved: bool,
    }
    let stored = |street: &str| Street { street: street.into(), is_paved: true }.to_item().unwrap();
    for street in ["Straße É ΟΔΟΣ", "STRASSE E\u{301} οδος"] {
        assert_eq!(stored(street)["pk"], text("strasse e\u{301} οδοσ#true"));
    }
    assert!(Street::from_item(&stored("x")).unwrap().is_paved);
}

#[tokio::test]
async fn a_time_in_a_declared_format_can_be_key_only() {
    #[derive(Debug, PartialEq, DynamoEntity)]
    #[dynamo(partition_key = "{day}", sort_key = "{at:millis}#{seen}")]
    struct Event {
        #[dynamo(key_only, time_format = "%d/%m/%Y")]
        day: jiff::civil::Date,
        #[dynamo(key_only)]
        at: Timestamp,
        #[dynamo(key_only, with = dynasharp::convert::ShortestTime)]
        seen: Timestamp,
    }
    let (table, day) = (TestTable::of::<Event>().await, jiff::civil::date(2024, 5, 6));
    let time =
        |fraction: &str| format!("2024-05-06T07:08:09{fraction}Z").parse::<Timestamp>().unwrap();
    let event = |seen| Event { day, at: time(".12"), seen: time(seen) };
    table.put(&event("")).send().await.unwrap();
    let stored = table.only_item().await;
    assert_eq!(
        [&stored["pk"], &stored["sk"]],
        [&text("06/05/2024"), &text("2024-05-06T07:08:09.120Z#2024-05-06T07:08:09Z")]
    );
    fails(
        table.put(&Event { at: time(".1234"), ..event("") }).send().await,
        ErrorKind::InvalidValue,
        &["`at`"],
    );

    table.put(&event(".5")).send().await.unwrap();
    let at = Event::partition(day).at();
    assert_eq!(table.query(at.clone().gt(time(".1199"))).count().await.unwrap(), 2);
    assert_eq!(table.query(at.clone().ge(time(".1201"))).count().await.unwrap(), 0);
    let seen = at.eq(time(".12")).seen();
    assert_eq!(table.query(seen.clone().lt(time(".2"))).all().await.unwrap(), [event("")]);
    assert_eq!(table.query(seen.gt(time(".2"))).all().await.unwrap(), [event(".5")]);
}

#[tokio::test]
async fn keys_can_use_a_flattened_field() {
    #[derive(Debug, Clone, PartialEq, DynamoValue)]
    struct Meta {
        tenant: String,
        #[dynamo(rename = "Owner")]
        owner: String,
        level: u8,
    }
    #[derive(Debug, PartialEq, DynamoEntity)]
    #[dynamo(partition_key = "T#{meta.tenant}", sort_key = "{id}")]
    #[dynamo(global_index(by_owner, partition_key = meta.owner, sort_key = "L#{meta.level}"))]
    struct File {
        id: u8,
        #[dynamo(flatten)]
        meta: Meta,
    }
    let table = TestTable::new(Sender::Direct, &Schema::new().including::<File>()).await;
    let mut file = File { id: 1, meta: Meta { tenant: "t".into(), owner: "ann".into(), level: 1 } };
    table.put(&file).send().await.unwrap();
    table.update(File::key("t", 1)).add(File::META.at(Meta::LEVEL), 1).send().await.unwrap();
    let moving = table.update(file.primary_key()).set(File::META.at(Meta::TENANT), "u");
    fails(moving.send().await, ErrorKind::InvalidRequest, &["table's key"]);
    file.meta.level = 2;
    assert_eq!(table.query(File::by_owner("ann").meta_level().eq(2)).all().await.unwrap(), [file]);
}

#[tokio::test]
async fn a_computed_partition_says_that_it_is_one() {
    #[derive(DynamoEntity)]
    #[dynamo(partition_key = "{slug}", computed(slug(project) -> String = str::to_lowercase))]
    struct Task {
        project: String,
    }
    let table = TestTable::of::<Task>().await;
    table.put(&Task { project: "Apollo".into() }).send().await.unwrap();
    assert_eq!(table.query(Task::partition(Computed("apollo"))).count().await.unwrap(), 1);
}

#[tokio::test]
async fn an_index_that_cannot_tell_whose_a_longer_key_is_says_so() {
    #[derive(DynamoEntity)]
    #[dynamo(partition_key = "ALL", sort_key = "LANG#{name:raw}")]
    #[dynamo(global_index(by_year, partition_key = year, projection = keys_only))]
    struct Language {
        #[dynamo(key_only)]
        name: String,
        year: u16,
        author: String,
    }
    #[derive(DynamoProjection)]
    #[dynamo(entity = Language)]
    struct Name {
        name: String,
    }
    let table = TestTable::of::<Language>().await;
    table
        .put(&Language { name: "C#".into(), year: 2000, author: "a team".into() })
        .send()
        .await
        .unwrap();
    let names = || table.query(Language::by_year(2000)).select::<Name>();
    fails(names().all().await, ErrorKind::Decode, &["trust_key_shape"]);
    assert_eq!(names().trust_key_shape().all().await.unwrap()[0].name, "C#");
}

#[tokio::test]
async fn a_raw_value_does_not_reach_another_entitys_item() {
    #[derive(Debug, PartialEq, DynamoEntity)]
    #[dynamo(partition_key = "DIR#{dir:raw}", sort_key = "F#{path:raw}")]
    struct File {
        dir: String,
        #[dynamo(key_only)]
        path: String,
        size: u8,
    }
    #[derive(Debug, PartialEq, DynamoEntity)]
    #[dynamo(partition_key = "DIR#{dir:raw}", sort_key = "F#{path}#OLD")]
    struct Old {
        dir: String,
        path: String,
    }
    #[derive(Debug, PartialEq, DynamoEntitySet)]
    enum Entry {
        File(File),
        Old(Old),
    }
    let (table, old) =
        (TestTable::of::<Entry>().await, || Old { dir: "a#b".into(), path: "x".into() });
    table.put(&old()).send().await.unwrap();
    let file = File { dir: "a#b".into(), path: "x#OLD".into(), size: 1 };
    fails(table.put(&file).send().await, ErrorKind::WrongEntity, &[]);
    fails(table.delete(&file).send().await, ErrorKind::WrongEntity, &[]);
    assert_eq!(
        table.query(File::partition("a#b")).of::<Entry>().all().await.unwrap(),
        [Entry::Old(old())]
    );
}

#[tokio::test]
async fn a_range_over_unescaped_keys_holds_for_every_member_of_a_set() {
    macro_rules! members {
        ($($name:ident $key:literal $label:literal),*) => {$(
            #[derive(DynamoEntity)]
            #[dynamo(partition_key = "ALL", sort_key = $key, escape_keys = false, discriminator = $label)]
            struct $name {
                id: String,
            }
        )*};
    }
    members!(Order "O#{id}" "order", Line "O#{id}#LINE" "line");
    #[derive(DynamoEntitySet)]
    enum Both {
        Order(Order),
        Line(Line),
    }
    let table = TestTable::of::<Both>().await;
    table
        .batch_write()
        .put_all([Order { id: "c#x".into() }])
        .put_all([Line { id: "c#x".into() }])
        .send()
        .await
        .unwrap();
    let id = Order::partition().id();
    for (selection, count) in
        [(id.clone().begins_with("c#"), 2), (id.clone().gt("c"), 2), (id.eq("c"), 0)]
    {
        assert_eq!(table.query(selection).of::<Both>().count().await.unwrap(), count);
    }
}

#[tokio::test]
async fn a_time_that_holds_the_delimiter_has_ranges() {
    #[derive(Clone, DynamoValue)]
    struct Millis(#[dynamo(time_format = "%FT%T%.3fZ")] Timestamp);
    #[derive(DynamoEntity)]
    #[dynamo(partition_key = "ALL", sort_key = "E:{at}", delimiter = ":")]
    struct Event {
        #[dynamo(time_format = "%FT%T%.3fZ")]
        at: Timestamp,
        #[dynamo(updated_at)]
        changed: Option<Millis>,
    }
    let (table, time) =
        (TestTable::of::<Event>().await, |text: &str| text.parse::<Timestamp>().unwrap());
    table.put(&Event { at: time("2024-05-06T07:08:09Z"), changed: None }).send().await.unwrap();
    assert_eq!(
        table
            .query(Event::partition().at().le(time("2024-05-06T07:30:00Z")))
            .count()
            .await
            .unwrap(),
        1
    );
    assert_eq!(table.only_item().await["changed"].as_s().unwrap().len(), 24);
}
