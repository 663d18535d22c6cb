partitions:
  - name: default
    placementrules:
      - name: provided
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: drivers
            resources: { guaranteed: { vcore: 2 } }
          - name: web
            resources: { guaranteed: { vcore: 1 } }
          - name: metered
            resources: { max: { vcore: 200m } }
  - name: east
    placementrules:
      - name: provided
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: web
