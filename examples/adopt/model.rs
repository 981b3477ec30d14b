//! The shop as it is stored: ids that live only in keys, a type attribute, numbers in strings, and
//! times with no zone.

use dynasharp::convert::NumberAsString;
use dynasharp::prelude::*;
use jiff::civil::DateTime;

/// What all nine entities have in common.
macro_rules! entities {
    ($($(#[$own:meta])* struct $name:ident as $discriminator:literal $fields:tt)*) => {
        $(
            #[derive(DynamoEntity)]
            #[dynamo(rename_all = "PascalCase", partition_key_attribute = "PK", sort_key_attribute = "SK")]
            #[dynamo(discriminator_attribute = "EntityType", discriminator = $discriminator)]
            $(#[$own])*
            pub struct $name $fields
        )*

        #[derive(DynamoEntitySet)]
                pub enum OnlineShop {
            $($name($name),)*
        }

        impl OnlineShop {
            pub fn kind(&self) -> &'static str {
                match self {
                    $(Self::$name(_) => $discriminator,)*
                }
            }
        }
    };
}

entities! {
    #[dynamo(partition_key = "c#{customer_id}", sort_key = "c#{customer_id}")]
    struct Customer as "customer" {
        #[dynamo(key_only)]
        pub customer_id: String,
        pub email: String,
        pub name: String,
    }

    #[dynamo(partition_key = "p#{product_id}", sort_key = "p#{product_id}")]
    struct Product as "product" {
        #[dynamo(key_only)]
        pub product_id: String,
        pub detail: ProductDetail,
        #[dynamo(with = NumberAsString)]
        pub price: u32,
    }

    #[dynamo(partition_key = "w#{warehouse_id}", sort_key = "w#{warehouse_id}")]
    struct Warehouse as "warehouse" {
        #[dynamo(key_only)]
        pub warehouse_id: String,
        pub address: Address,
    }

    #[dynamo(partition_key = "p#{product_id}", sort_key = "w#{warehouse_id}")]
    #[dynamo(global_index(by_warehouse, name = "GSI2",
        partition_key = "w#{warehouse_id}", partition_key_attribute = "GSI2-PK",
        sort_key = "p#{product_id}", sort_key_attribute = "GSI2-SK"))]
    struct Stock as "warehouseItem" {
        #[dynamo(key_only)]
        pub product_id: String,
        #[dynamo(key_only)]
        pub warehouse_id: String,
        #[dynamo(with = NumberAsString)]
        pub quantity: u32,
    }

    #[dynamo(partition_key = "o#{order_id}", sort_key = "c#{customer_id}")]
    struct Order as "order" {
        #[dynamo(key_only)]
        pub order_id: String,
        #[dynamo(key_only)]
        pub customer_id: String,
        pub date: DateTime,
    }

    #[dynamo(partition_key = "o#{order_id}", sort_key = "p#{product_id}")]
    #[dynamo(global_index(by_product, name = "GSI1",
        partition_key = "p#{product_id}", partition_key_attribute = "GSI1-PK",
        sort_key = "{date:raw}", sort_key_attribute = "GSI1-SK"))]
    #[dynamo(global_index(by_customer, name = "GSI2",
        partition_key = "c#{customer_id}", partition_key_attribute = "GSI2-PK",
        sort_key = "{date:raw}", sort_key_attribute = "GSI2-SK"))]
    struct OrderItem as "orderItem" {
        #[dynamo(key_only)]
        pub order_id: String,
        #[dynamo(key_only)]
        pub product_id: String,
        #[dynamo(key_only)]
        pub customer_id: String,
        #[dynamo(key_only)]
        pub date: DateTime,
        #[dynamo(with = NumberAsString)]
        pub price: u32,
        #[dynamo(with = NumberAsString)]
        pub quantity: u32,
    }

    #[dynamo(partition_key = "o#{order_id}", sort_key = "i#{invoice_id}")]
    #[dynamo(global_index(by_id, name = "GSI1",
        partition_key = "i#{invoice_id}", partition_key_attribute = "GSI1-PK",
        sort_key = "i#{invoice_id}", sort_key_attribute = "GSI1-SK"))]
    #[dynamo(global_index(by_customer, name = "GSI2",
        partition_key = "c#{customer_id}", partition_key_attribute = "GSI2-PK",
        sort_key = "{date:secs}", sort_key_attribute = "GSI2-SK"))]
    struct Invoice as "invoice" {
        #[dynamo(key_only)]
        pub order_id: String,
        #[dynamo(key_only)]
        pub invoice_id: String,
        #[dynamo(key_only)]
        pub customer_id: String,
        pub detail: InvoiceDetail,
        #[dynamo(with = NumberAsString)]
        pub amount: u32,
        pub date: DateTime,
    }

    #[dynamo(partition_key = "o#{order_id}", sort_key = "sh#{shipment_id}")]
    #[dynamo(global_index(by_id, name = "GSI1",
        partition_key = "sh#{shipment_id}", partition_key_attribute = "GSI1-PK",
        sort_key = "sh#{shipment_id}", sort_key_attribute = "GSI1-SK"))]
    #[dynamo(global_index(by_warehouse, name = "GSI2",
        partition_key = "w#{warehouse_id}", partition_key_attribute = "GSI2-PK",
        sort_key = "sh#{shipment_id}", sort_key_attribute = "GSI2-SK"))]
    struct Shipment as "shipment" {
        #[dynamo(key_only)]
        pub order_id: String,
        #[dynamo(key_only)]
        pub shipment_id: String,
        #[dynamo(key_only)]
        pub warehouse_id: String,
        pub address: Address,
        pub r#type: String,
        pub date: DateTime,
    }

    #[dynamo(partition_key = "o#{order_id}", sort_key = "shp#{item_id}")]
    #[dynamo(global_index(by_shipment, name = "GSI1",
        partition_key = "sh#{shipment_id}", partition_key_attribute = "GSI1-PK",
        sort_key = "p#{product_id}", sort_key_attribute = "GSI1-SK"))]
    struct ShipmentItem as "shipmentItem" {
        #[dynamo(key_only)]
        pub order_id: String,
        #[dynamo(key_only)]
        pub item_id: String,
        #[dynamo(key_only)]
        pub shipment_id: String,
        #[dynamo(key_only)]
        pub product_id: String,
        #[dynamo(with = NumberAsString)]
        pub quantity: u32,
    }
}

#[derive(DynamoValue)]
#[dynamo(rename_all = "PascalCase")]
pub struct ProductDetail {
    pub name: String,
    pub description: String,
}

#[derive(DynamoValue)]
#[dynamo(rename_all = "PascalCase")]
pub struct Address {
    pub country: String,
    pub county: String,
    pub city: String,
    pub street: String,
    pub number: String,
    pub zip_code: String,
}

#[derive(DynamoValue)]
#[dynamo(rename_all = "PascalCase")]
pub struct InvoiceDetail {
    pub payments: Vec<Payment>,
}

#[derive(DynamoValue)]
#[dynamo(rename_all = "PascalCase")]
pub struct Payment {
    pub r#type: String,
    pub amount: u32,
    pub data: String,
}
