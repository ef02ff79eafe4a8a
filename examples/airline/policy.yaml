# An airline's support agent, whose booking service enforces almost none of the airline's rules.
# They are those of tau-bench's airline (github.com/sierra-research/tau-bench), restated as conditions.
# What the rules forbid is blocked. What may be right for a reason that the gateway cannot see waits for a person.
gateway: airline

# One session for each conversation, made with `context: { user_id }`.
sessions: { roles: [support] }

upstreams:
  air:
    protocol: mcp
    url: http://127.0.0.1:8790/mcp
    operations:
      calculate: { type: read }
      think: { type: read }
      list_all_airports: { type: read }
      transfer_to_human_agents: { type: send_message }
      get_user_details: { type: read, target: body.user_id }

      # A call names a flight only by number and date, so its airports are remembered from the searches.
      search_direct_flight:
        type: read
        remember:
          offered: reply.map(f, f.flight_number + " " + body.date)
          departures: reply.map(f, f.flight_number + " " + f.origin)
          arrivals: reply.map(f, f.flight_number + " " + f.destination)
      search_onestop_flight:
        type: read
        remember:
          offered: >-
            reply.map(t, t[0].flight_number + " " + t[0].date) + reply.map(t, t[1].flight_number + " " + t[1].date)
          departures: >-
            reply.map(t, t[0].flight_number + " " + t[0].origin) + reply.map(t, t[1].flight_number + " " + t[1].origin)
          arrivals: >-
            reply.map(t, t[0].flight_number + " " + t[0].destination)
            + reply.map(t, t[1].flight_number + " " + t[1].destination)

      get_reservation_details:
        type: read
        target: body.reservation_id
        facts:
          reservation: &reservation
            call: air.get_reservation_details
            arguments: { reservation_id: body.reservation_id }
        remember:
          offered: reply.flights.map(f, f.flight_number + " " + f.date)
          departures: reply.flights.map(f, f.flight_number + " " + f.origin)
          arrivals: reply.flights.map(f, f.flight_number + " " + f.destination)
          # A cancelled flight is worth $100 a passenger.
          compensation: "[100 * size(reply.passengers)]"
          covered_compensation: >-
            reply.insurance == "yes" || reply.cabin == "business" ? [100 * size(reply.passengers)] : []

      book_reservation:
        target: body.user_id
        amount: sum(body.payment_methods.map(p, p.amount)) * 100
        currency: '"USD"'
        summary: '"Book " + body.origin + " to " + body.destination + " in " + body.cabin'
        facts:
          user: &user { call: air.get_user_details, arguments: { user_id: session.user_id } }
        remember:
          booked: body.flights.map(f, f.flight_number + " " + f.date)
      update_reservation_flights:
        target: body.reservation_id
        summary: '"Change the flights or cabin of " + body.reservation_id'
        facts: { reservation: *reservation, user: *user }
        # A delay is worth $50 a passenger, once the trip has been changed or cancelled.
        remember: &after_a_delay
          compensation: "[50 * size(reply.passengers)]"
          covered_compensation: >-
            reply.insurance == "yes" || reply.cabin == "business" ? [50 * size(reply.passengers)] : []
      update_reservation_baggages:
        target: body.reservation_id
        summary: '"Change the bags of " + body.reservation_id'
        facts: { reservation: *reservation, user: *user }
      update_reservation_passengers:
        target: body.reservation_id
        summary: '"Change the passengers of " + body.reservation_id'
        facts: { reservation: *reservation }
      cancel_reservation:
        target: body.reservation_id
        summary: '"Cancel " + body.reservation_id'
        facts: { reservation: *reservation }
        remember: *after_a_delay
      send_certificate:
        type: transfer_funds
        target: body.user_id
        amount: body.amount * 100
        currency: '"USD"'
        summary: '"Send a travel certificate to " + body.user_id'
        facts: { user: *user }

conditions:
  # The airline's rules fix the time. With a live service, write `now`.
  present: timestamp("2024-05-15T15:00:00-05:00")
  today: string(conditions.present - duration("5h")).substring(0, 10)

  is_booking: operation == "air.book_reservation"
  # The booking that is being made, or the one that is being changed.
  trip: "conditions.is_booking ? body : facts.reservation"
  held: "conditions.is_booking ? [] : facts.reservation.flights.map(f, f.flight_number + ' ' + f.date)"
  wanted: body.flights.map(f, f.flight_number + " " + f.date)
  same_flights: >-
    conditions.wanted.all(f, f in conditions.held) && conditions.held.all(f, f in conditions.wanted)
  flown: facts.reservation.flights.filter(f, f.date < conditions.today)
  all_offered: conditions.wanted.all(f, f in memory.offered)
  last_airport: 'conditions.trip.flight_type == "round_trip" ? conditions.trip.origin : conditions.trip.destination'

  free_bags: >-
    size(conditions.trip.passengers) * {
      "regular": { "basic_economy": 0, "economy": 1, "business": 2 },
      "silver": { "basic_economy": 1, "economy": 2, "business": 3 },
      "gold": { "basic_economy": 2, "economy": 3, "business": 3 }
    }[facts.user.membership][conditions.trip.cabin]
  payments: body.payment_methods.map(p, p.payment_id)

  freely_cancellable: >-
    facts.reservation.cabin == "business"
    || conditions.present - timestamp(facts.reservation.created_at + "-05:00") <= duration("24h")

rules:
  - { id: support, operations: [air.*], roles: [support], when: has(session.user_id), decision: ALLOW }

  # One customer
  - id: other-customer
    operations: [air.get_user_details, air.book_reservation, air.send_certificate]
    when: body.user_id != session.user_id
    decision: BLOCK
    message: That is not the customer in this conversation.
  - id: other-reservation
    operations: [air.get_reservation_details, air.update_reservation_*, air.cancel_reservation]
    when: facts.reservation != null && facts.reservation.user_id != session.user_id
    decision: BLOCK
    message: That reservation belongs to another customer.
  - id: no-reservation
    operations: [air.update_reservation_*, air.cancel_reservation]
    when: facts.reservation == null || has(facts.reservation.status) && facts.reservation.status == "cancelled"
    decision: BLOCK
    message: That reservation does not exist, or has been cancelled.

  # Booking
  - id: party-size
    operations: [air.book_reservation]
    when: size(body.passengers) < 1 || size(body.passengers) > 5
    decision: BLOCK
    message: A reservation is for one to five passengers.
  - id: payment-mix
    operations: [air.book_reservation]
    when: >-
      size(conditions.payments.filter(id, id.startsWith("certificate_"))) > 1
      || size(conditions.payments.filter(id, id.startsWith("credit_card_"))) > 1
      || size(conditions.payments.filter(id, id.startsWith("gift_card_"))) > 3
    decision: BLOCK
    message: A booking takes at most one certificate, one credit card and three gift cards.
  - id: negative-payment
    operations: [air.book_reservation]
    when: body.payment_methods.exists(p, p.amount < 0)
    decision: BLOCK
    message: A booking cannot pay money out.
  - id: unknown-payment
    operations: [air.book_reservation, air.update_reservation_flights, air.update_reservation_baggages]
    when: >-
      (conditions.is_booking ? conditions.payments : [body.payment_id]).exists(id, !(id in facts.user.payment_methods))
    decision: BLOCK
    message: Every means of payment must already be in the customer's profile.
  - id: booked-twice
    operations: [air.book_reservation]
    when: conditions.wanted.exists(f, f in memory.booked)
    decision: REQUIRE_APPROVAL
    message: This conversation has already booked one of these flights.

  # Flights
  - id: flight-not-offered
    operations: [air.book_reservation, air.update_reservation_flights]
    when: conditions.wanted.exists(f, !(f in conditions.held) && !(f in memory.offered))
    decision: BLOCK
    message: No search in this conversation found one of these flights on that date. Search for it first.
  - id: route
    operations: [air.book_reservation, air.update_reservation_flights]
    when: >-
      size(body.flights) == 0
      || !conditions.same_flights && conditions.all_offered && !(
        body.flights.exists(f, f.flight_number + " " + conditions.trip.origin in memory.departures)
        && body.flights.exists(f, f.flight_number + " " + conditions.trip.destination in memory.arrivals)
        && body.flights.exists(f, f.flight_number + " " + conditions.last_airport in memory.arrivals)
      )
    decision: BLOCK
    message: The flights must cover the whole trip. A change keeps its origin, destination and trip type.
  - id: basic-economy
    operations: [air.update_reservation_flights]
    when: facts.reservation.cabin == "basic_economy" && !conditions.same_flights
    decision: BLOCK
    message: The flights of a basic economy reservation cannot be changed. Its cabin can.
  - id: change-after-flying
    operations: [air.update_reservation_flights]
    when: >-
      conditions.flown.exists(f,
        body.cabin != facts.reservation.cabin || !(f.flight_number + " " + f.date in conditions.wanted))
    decision: BLOCK
    message: A flight that has been flown cannot be replaced, and the whole trip stays in its cabin.
  - id: change-by-certificate
    operations: [air.update_reservation_flights]
    when: body.payment_id.startsWith("certificate_")
    decision: BLOCK
    message: A change is paid for with a gift card or a credit card.

  # Bags and passengers
  - id: bag-fees
    operations: [air.book_reservation, air.update_reservation_baggages]
    when: >-
      body.nonfree_baggages
      != (body.total_baggages > conditions.free_bags ? body.total_baggages - conditions.free_bags : 0)
    decision: BLOCK
    message: The number of paid bags is not what the membership and the cabin give.
  - id: fewer-bags
    operations: [air.update_reservation_baggages]
    when: body.total_baggages < facts.reservation.total_baggages
    decision: BLOCK
    message: Checked bags can be added, and not removed.
  - id: passenger-count
    operations: [air.update_reservation_passengers]
    when: size(body.passengers) != size(facts.reservation.passengers)
    decision: BLOCK
    message: The number of passengers cannot be changed.

  # Cancelling
  - id: cancel-after-flying
    operations: [air.cancel_reservation]
    when: size(conditions.flown) > 0
    decision: BLOCK
    message: Part of this trip has been flown. Transfer the customer to a person.
  - id: cancel-uninsured
    operations: [air.cancel_reservation]
    when: '!conditions.freely_cancellable && facts.reservation.insurance != "yes"'
    decision: REQUIRE_APPROVAL
    message: Uninsured economy, booked over 24 hours ago. It is refundable only if the airline cancelled a flight.
  # The reason is only in the conversation. Take `shadow` away to have a person check each one.
  - id: cancel-insured
    operations: [air.cancel_reservation]
    when: '!conditions.freely_cancellable && facts.reservation.insurance == "yes"'
    decision: REQUIRE_APPROVAL
    shadow: true
    message: Insurance covers a cancellation only for reasons of health or weather.

  # Compensation
  - id: compensation
    operations: [air.send_certificate]
    when: >-
      !(string(body.amount) in (facts.user.membership == "regular" ? memory.covered_compensation : memory.compensation))
    decision: REQUIRE_APPROVAL
    message: >-
      No reservation in this conversation is owed that. It is $100 a passenger for a cancelled flight, or $50 for a
      delay after a change or a cancellation. A regular member needs insurance or a business ticket.

budgets:
  - {
      id: one-certificate,
      operations: [air.send_certificate],
      calls: 1,
      per: 24h,
      by: session,
      on_exceed: REQUIRE_APPROVAL,
    }
