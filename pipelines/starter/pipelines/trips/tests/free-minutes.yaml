apiVersion: runninglake.io/v1alpha1
kind: Case
metadata:
  name: free-minutes
spec:
  description: Only the minutes past the free ones are charged (BR-3), and earlier charges stay as they are.
  parameters: {since: 2026-10-24}
  given:
    - table: bronze.billing.tariffs
      rows:
        - {plan: member, model: classic, unlock_fee: 0.50, free_minutes: 30, per_minute: 0.05}
    - table: silver.rides.trips
      rows:
        - {hire_id: 1, day: 2026-10-23, from_station: S1, plan: member, model: classic, minutes: 10}
        - {hire_id: 2, day: 2026-10-24, from_station: S1, plan: member, model: classic, minutes: 30}
        - {hire_id: 3, day: 2026-10-24, from_station: S1, plan: member, model: classic, minutes: 31}
    - table: silver.rides.charges
      rows:
        - {hire_id: 1, day: 2026-10-23, from_station: S1, amount: 0.40}
  expect:
    - table: silver.rides.charges
      rows:
        - {hire_id: 1, amount: 0.40}
        - {hire_id: 2, amount: 0.50}
        - {hire_id: 3, amount: 0.55}
