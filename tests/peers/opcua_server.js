// A node-opcua server that wants encryption, a trusted client and a login: node opcua_server.js PORT PKI_FOLDER
const opcua = require("node-opcua");

async function main(port, folder) {
  const server = new opcua.OPCUAServer({
    port,
    host: "127.0.0.1",
    hostname: "127.0.0.1",
    securityModes: [opcua.MessageSecurityMode.SignAndEncrypt],
    securityPolicies: [opcua.SecurityPolicy.Basic256Sha256, opcua.SecurityPolicy.Aes256_Sha256_RsaPss],
    serverCertificateManager: new opcua.OPCUACertificateManager({
      rootFolder: folder,
      automaticallyAcceptUnknownCertificate: false,
    }),
    userCertificateManager: new opcua.OPCUACertificateManager({ rootFolder: `${folder}/users` }),
    allowAnonymous: false,
    userManager: { isValidUser: (name, password) => name === "gateway" && password === "clinker été" },
    serverCapabilities: { maxSessions: 2, operationLimits: { maxNodesPerRead: 100, maxMonitoredItemsPerCall: 40 } },
  });
  await server.initialize();
  const space = server.engine.addressSpace.registerNamespace("urn:example:kiln");
  const kiln = space.addObject({ organizedBy: server.engine.addressSpace.rootFolder.objects, browseName: "Kiln" });
  const add = (name, dataType, value) =>
    space.addVariable({ componentOf: kiln, browseName: name, nodeId: `s=Kiln.${name}`, dataType, value: { dataType, value } });

  space.addAnalogDataItem({
    componentOf: kiln,
    browseName: "Current",
    nodeId: "s=Kiln.Current",
    dataType: "Float",
    engineeringUnits: opcua.standardUnits.ampere,
    engineeringUnitsRange: { low: 0, high: 1500 },
    value: { dataType: "Float", value: 870.5 },
  });
  add("Running", "Boolean", true);
  add("Name", "String", "kiln 1");
  add("Nox", "Double", 0).setValueFromSource({ dataType: "Double", value: 850 }, opcua.StatusCodes.UncertainLastUsableValue);
  for (let i = 0; i < 250; i++) add(`Shell${i}`, "Int16", i - 100);
  const counter = add("Counter", "UInt32", 0);
  let count = 0;
  setInterval(() => counter.setValueFromSource({ dataType: "UInt32", value: ++count }), 50);

  await server.start();
  console.log(`ready ${port}`);
}

main(Number(process.argv[2]), process.argv[3]);
