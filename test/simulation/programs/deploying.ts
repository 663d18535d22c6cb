// What `heddle deploy` does, for the producer.
export const DEPLOYMENT = "d";
export const CODE = "c0de";

export const DEPLOYING_OPERATIONS = {
  deploy: {
    weight: 0,
    run: (_, { client }) =>
      client.ask({ op: "deploy", name: DEPLOYMENT, hash: CODE, tasks: [["script", { cpu: 0.25 }]], keep: 1 }),
  },
  undeploy: { weight: 0, run: (_, { client }) => client.ask({ op: "undeploy", name: DEPLOYMENT }) },
};
