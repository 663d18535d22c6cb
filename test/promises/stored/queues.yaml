partitions:
  - name: default
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: team
            resources: { guaranteed: { vcore: 1 }, max: { vcore: 3 } }
  - name: east
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: team
