package dev.turnstile.spring;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;

@Entity
class Product {
  @Id long id;
  int stock;
  String title;
}
