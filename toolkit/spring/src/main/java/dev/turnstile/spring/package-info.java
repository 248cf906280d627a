/** Turnstile for Spring Boot. */
@NullMarked
package dev.turnstile.spring;

import org.jspecify.annotations.NullMarked;
